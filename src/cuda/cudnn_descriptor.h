// The descriptors of cuDNN's graph interface.
#pragma once

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

namespace om2::cuda {

/// Throws Declined if cuDNN refuses the request, and Error if it fails.
void check(cudnnStatus_t status, const char* call);

/// Copies refer to the same descriptor, and keep alive those that have been set in it.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind);

  cudnnBackendDescriptor_t get() const { return node_->descriptor.get(); }

  /// `value` is one element of that type, or a vector of them.
  template <class T>
  Descriptor& set(Name name, Type type, const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      return set_elements(name, type, 1, static_cast<const void*>(&value));
    } else {
      return set_elements(name, type, std::ssize(value), static_cast<const void*>(value.data()));
    }
  }
  Descriptor& set(Name name, std::span<const Descriptor> parts);
  Descriptor& set(Name name, const Descriptor& part) { return set(name, {&part, 1}); }
  Descriptor& finalize();

  template <class T>
  std::vector<T> values(Name name, Type type, int64_t most) const {
    std::vector<T> elements(most);
    elements.resize(get_elements(name, type, most, elements.data()));
    return elements;
  }
  /// They keep this one alive.
  std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t kind, int64_t most) const;
  int64_t part_count(Name name) const;

 private:
  Descriptor& set_elements(Name name, Type type, int64_t count, const void* elements);
  int64_t get_elements(Name name, Type type, int64_t most, void* elements) const;

  struct Node {
    std::vector<Descriptor> needs;
    std::shared_ptr<void> descriptor;
  };

  std::shared_ptr<Node> node_ = std::make_shared<Node>();
};

}  // namespace om2::cuda
