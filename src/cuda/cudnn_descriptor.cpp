#include "cuda/cudnn_descriptor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cuda/plan.h"

namespace om2::cuda {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(std::span<const Descriptor> descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::get);
  return handles;
}

}  // namespace

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) throw_device_full(call);
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  const std::string cause =
      fmt::format("{} failed: {} {}", call, cudnnGetErrorString(status), detail.data());
  const int category = CUDNN_STATUS_CATEGORY(status);
  if (category == CUDNN_STATUS_NOT_SUPPORTED || category == CUDNN_STATUS_BAD_PARAM ||
      status == CUDNN_STATUS_INTERNAL_ERROR_COMPILATION_FAILED) {
    throw Declined(cause);
  }
  throw library_error(cause);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t kind) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  OM2_CHECKED(cudnnBackendCreateDescriptor, kind, &descriptor);
  node_->descriptor = own(descriptor, cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set(Name name, std::span<const Descriptor> parts) {
  node_->needs.insert(node_->needs.end(), parts.begin(), parts.end());
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(parts));
}

Descriptor& Descriptor::finalize() {
  OM2_CHECKED(cudnnBackendFinalize, get());
  return *this;
}

std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t kind,
                                          int64_t most) const {
  if (most == 0) return {};
  std::vector<Descriptor> found;
  for (int64_t i = 0; i < most; ++i) found.emplace_back(kind).node_->needs.push_back(*this);
  const int64_t count = get_elements(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most,
                                     static_cast<void*>(handles_of(found).data()));
  found.erase(found.begin() + count, found.end());
  return found;
}

int64_t Descriptor::part_count(Name name) const {
  int64_t count = 0;
  OM2_CHECKED(cudnnBackendGetAttribute, get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count,
              nullptr);
  return count;
}

Descriptor& Descriptor::set_elements(Name name, Type type, int64_t count, const void* elements) {
  OM2_CHECKED(cudnnBackendSetAttribute, get(), name, type, count, elements);
  return *this;
}

int64_t Descriptor::get_elements(Name name, Type type, int64_t most, void* elements) const {
  int64_t count = 0;
  OM2_CHECKED(cudnnBackendGetAttribute, get(), name, type, most, &count, elements);
  return std::min(count, most);
}

}  // namespace om2::cuda
