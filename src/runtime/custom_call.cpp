#include "runtime/custom_call.h"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace om2::runtime {
namespace {

/// An empty tensor may have no memory, but to an operator null means that something is missing.
void* not_null(void* data) {
  alignas(kAlignment) static std::byte nothing;
  return data != nullptr ? data : &nothing;
}

int64_t as_size(size_t bytes) { return static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX)); }

size_t bytes_in(const CustomTensor& tensor, std::span<const int64_t> shape) {
  uint64_t count = 1;  // It may wrap before it meets a zero.
  for (const int64_t extent : shape) count *= extent;
  return bytes_of(static_cast<ElementType>(tensor.type), static_cast<int64_t>(count));
}

bool fits(const CustomTensor& tensor, std::span<const int64_t> inferred, om2_type type,
          std::span<const int64_t> shape) {
  if (type != tensor.type || shape.size() != inferred.size()) return false;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t least = tensor.axes[axis] == CustomTensor::kInferred ? inferred[axis] : 0;
    if (shape[axis] < least || shape[axis] > inferred[axis]) return false;
  }
  return true;
}

/// "float32[at most 8, 3]"
std::string describe(om2_type type, std::span<const int64_t> shape,
                     std::span<const int> axes = {}) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) {
    const bool is_bound = !axes.empty() && axes[extents.size()] != CustomTensor::kInferred;
    extents.push_back(fmt::format("{}{}", is_bound ? "at most " : "", extent));
  }
  const std::optional<ElementType> known = element_type_numbered(type);
  return fmt::format("{}[{}]", known ? name_of(*known) : "unknown", fmt::join(extents, ", "));
}

}  // namespace

CustomCall::CustomCall() : StepProvider("execute", Fault::kRun) {
  output = service<&CustomCall::declare_output>;
  wants_output = service<&CustomCall::is_wanted>;
  allocate = service<&CustomCall::take_memory>;
  parallel = [](om2_op_call* self, auto... arguments) {
    return service<&CustomCall::share_out>(self, arguments...) ? 0 : 1;
  };
}

void CustomCall::execute(const RestoredNode& custom, const om2_kernel_call& task,
                         std::exception_ptr& task_error) try {
  task_error_ = &task_error;
  info_ = &custom.info();
  task_ = &task;
  bind();
  node = custom.view();
  instance = custom.instance();
  inputs = inputs_.data();
  threads = task.threads;
  requests_ = 0;
  run_step([&] { return custom.steps().execute(this); });
  conclude();
} catch (const Error& error) {
  throw error.within(custom.place());
}

void CustomCall::bind() {
  void* const* operand = task_->operands;
  const int64_t* scalar = task_->scalars;
  const auto take_shape = [&](const CustomTensor& tensor) {
    return std::span(std::exchange(scalar, scalar + tensor.axes.size()), tensor.axes.size());
  };
  inputs_.clear();
  for (const CustomTensor& tensor : info_->inputs) {
    const auto type = static_cast<ElementType>(tensor.type);
    om2_value& input = inputs_.emplace_back(tensor_view(type, take_shape(tensor), {}));
    if (tensor.type == 0) input.kind = OM2_ABSENT;
    if (!tensor.used) continue;
    input.data = not_null(*operand++);
    input.bytes = bytes_in(tensor, {input.shape, input.rank});
  }
  outputs_.clear();
  for (const CustomTensor& tensor : info_->outputs) {
    const size_t first_extent = scalar - task_->scalars;
    outputs_.push_back(
        {tensor.type != 0 ? not_null(*operand++) : nullptr, take_shape(tensor), first_extent});
  }
  declared_.resize(scalar - task_->scalars);
  counts_ = {info_->counts > 0 ? static_cast<int64_t*>(*operand) : nullptr, info_->counts};
}

void CustomCall::conclude() {
  constexpr int64_t kUndecided = -1;
  std::ranges::fill(counts_, kUndecided);
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const CustomTensor& tensor = info_->outputs[position];
    if (!tensor.used) continue;
    if (!outputs_[position].is_declared) {
      throw_misuse(fmt::format("does not give output {}", position));
    }
    for (size_t axis = 0; axis < tensor.axes.size(); ++axis) {
      if (tensor.axes[axis] == CustomTensor::kInferred) continue;
      const int64_t extent = declared_[outputs_[position].first_extent + axis];
      const int64_t before = std::exchange(counts_[tensor.axes[axis]], extent);
      if (before != kUndecided && before != extent) {
        throw_misuse(fmt::format("gives one at_most both {} and {}", before, extent));
      }
    }
  }
}

void CustomCall::clear_unwritten() const {
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const Output& given = outputs_[position];
    const CustomTensor& tensor = info_->outputs[position];
    if (given.data == nullptr) continue;
    const std::span memory(static_cast<std::byte*>(given.data), bytes_in(tensor, given.inferred));
    const auto shape = std::span(declared_).subspan(given.first_extent, tensor.axes.size());
    std::ranges::fill(memory.subspan(given.is_declared ? bytes_in(tensor, shape) : 0), std::byte{});
  }
}

void CustomCall::require_outside_parallel(const char* service) const {
  if (in_parallel_) throw_misuse(fmt::format("calls {} within parallel", service));
}

void* CustomCall::declare_output(size_t position, om2_type type, size_t rank,
                                 const int64_t* shape) {
  require_outside_parallel("output");
  if (position >= outputs_.size() || outputs_[position].data == nullptr) {
    throw_misuse(fmt::format("gives output {}, which infer did not set", position));
  }
  Output& given = outputs_[position];
  const CustomTensor& tensor = info_->outputs[position];
  const std::span extents(shape, shape != nullptr ? rank : 0);
  if (!fits(tensor, given.inferred, type, extents)) {
    throw_misuse(fmt::format("gives output {} as {}, but infer gave {}", position,
                             describe(type, extents),
                             describe(tensor.type, given.inferred, tensor.axes)));
  }
  std::ranges::copy(extents, declared_.data() + given.first_extent);
  given.is_declared = true;
  return given.data;
}

int CustomCall::is_wanted(size_t position) const {
  return position < info_->outputs.size() && info_->outputs[position].used ? 1 : 0;
}

void* CustomCall::take_memory(size_t bytes) {
  require_outside_parallel("allocate");
  if (requests_ == memory_.size()) memory_.emplace_back();
  return memory_[requests_++].reserve(as_size(bytes));
}

bool CustomCall::share_out(int64_t blocks, int64_t block_cycles, size_t scratch_bytes,
                           om2_op_work work, void* context) {
  require_outside_parallel("parallel");
  struct Job {
    CustomCall& call;
    om2_op_work work;
    void* context;
  } const job = {*this, work, context};
  const om2_block_function run = [](const void* own, int64_t begin, int64_t end, void* scratch) {
    const Job& job = *static_cast<const Job*>(own);
    if (job.call.failed()) return;
    job.call.enter([&] { job.work(job.context, begin, end, scratch); });
  };
  in_parallel_ = true;
  task_->parallel(task_, blocks, block_cycles, as_size(scratch_bytes), run, &job);
  in_parallel_ = false;
  if (*task_error_) std::rethrow_exception(std::exchange(*task_error_, nullptr));
  return !failed();
}

}  // namespace om2::runtime
