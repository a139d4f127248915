// Custom operators in C++20, over custom_op.h. docs/custom-ops.md is the manual.
//
//   struct Name {
//     static void infer(om2::op::Infer& node);
//     static void prepare(om2::op::Prepare& node);  // Optional.
//     explicit Name(const om2::op::Node& node);     // Optional: restores one node of one model.
//     void execute(om2::op::Call& call) const;
//   };
//   OM2_EXPORT_OPERATORS(om2::op::define<Name>("my.domain", "Name"))
//
// Each fails by throwing, and what() goes into the error.
#pragma once

#include <exception>
#include <initializer_list>
#include <optional>

#include "om2/custom_op.h"
#include "om2/op_extent.hpp"
#include "om2/op_node.hpp"

namespace om2::op {

namespace detail {

/// Ends a step after a service has failed. om2 has the reason already.
[[noreturn]] inline void give_up() { throw std::runtime_error("a service of om2 failed"); }

/// Runs `work`, and turns an exception into a failure of the step.
template <class Step, class Work>
int catching(Step* step, const Work& work) noexcept {
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    return step->fail(step, error.what());
  } catch (...) {
    return step->fail(step, "it threw an exception");
  }
}

/// What the steps that see inputs have in common.
template <class Step>
class WithInputs : public Node {
 public:
  explicit WithInputs(Step& step) : Node(*step.node), step_(&step) {}

  bool has_input(size_t input) const {
    return input < input_count() && step_->inputs[input].type != 0;
  }
  om2_type input_type(size_t input) const { return given(input).type; }

  /// The C interface.
  Step* get() const { return step_; }

 protected:
  const auto& given(size_t input) const {
    if (!has_input(input)) refuse(input, "is missing");
    return step_->inputs[input];
  }

 private:
  Step* step_;
};

template <class Step>
class WithConstants : public WithInputs<Step> {
 public:
  using WithInputs<Step>::WithInputs;

  bool is_constant(size_t input) const {
    return this->has_input(input) && this->get()->constant_input(this->get(), input) != nullptr;
  }
  /// Valid until the step returns.
  template <class T>
  Tensor<const T> constant(size_t input) const {
    if (!is_constant(input)) refuse(input, "must be a constant");
    return tensor_in<T>(*this->get()->constant_input(this->get(), input), input);
  }
};

inline Shape shape_of(const om2_extent* extents, size_t count) {
  Shape shape;
  for (const om2_extent extent : std::span(extents, count)) shape.emplace_back(extent);
  return shape;
}

}  // namespace detail

/// Gives the outputs their types and shapes.
class Infer : public detail::WithConstants<om2_op_infer> {
 public:
  using WithConstants::WithConstants;

  Shape input_shape(size_t input) const {
    return detail::shape_of(given(input).shape, given(input).rank);
  }
  /// The same, after checking type and rank.
  template <class T>
  Shape input_shape(size_t input, std::optional<size_t> rank = {}) const {
    detail::require_type(input, input_type(input), kTypeOf<T>);
    if (const size_t actual = given(input).rank; rank && *rank != actual) {
      detail::refuse(input,
                     "has rank " + std::to_string(actual) + ", not " + std::to_string(*rank));
    }
    return input_shape(input);
  }
  /// The elements of a short integer input, which need not be a constant.
  Shape input_elements(size_t input) const {
    size_t count = 0;
    const om2_extent* elements = get()->input_elements(get(), input, &count);
    if (elements == nullptr) detail::give_up();
    return detail::shape_of(elements, count);
  }

  /// An extent from 0 to `bound` that execute decides. It allows no arithmetic.
  Extent at_most(Extent bound) const { return Extent(get()->at_most(get(), bound.get())); }

  /// These fail the compile or, if that cannot tell, each run in which they do not hold.
  void require(Condition condition, const char* cause) const {
    if (condition.get().open == 0 && condition.get().value == 0) throw std::runtime_error(cause);
    get()->require(get(), condition.get(), cause);
  }
  Extent require_equal(Extent a, Extent b, const char* cause) const {
    return Extent(get()->require_equal(get(), a.get(), b.get(), cause));
  }

  void set_output(size_t output, om2_type type, const Shape& shape) const {
    std::vector<om2_extent> extents(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) extents[axis] = shape[axis].get();
    const om2_tensor_type tensor = {type, extents.size(), extents.data()};
    get()->set_output(get(), output, &tensor);
  }
};

/// Makes the node's state.
class Prepare : public detail::WithConstants<om2_op_prepare> {
 public:
  using WithConstants::WithConstants;

  /// An extent that is not always the same is -1.
  std::span<const int64_t> input_shape(size_t input) const {
    return {given(input).shape, given(input).rank};
  }
  /// Execute gets only this input's shape, so the archive need not hold its data.
  void drop_input(size_t input) const { get()->drop_input(get(), input); }

  /// Adds the elements of a contiguous container, or one plain value, to the end of the state.
  template <class Data>
  void save(const Data& data) const {
    if constexpr (requires { std::span(data); }) {
      static_assert(std::is_trivially_copyable_v<typename decltype(std::span(data))::value_type>);
      get()->save(get(), std::data(data), std::span(data).size_bytes());
    } else {
      save(std::span(&data, 1));
    }
  }
};

/// One execution. Within `parallel`, do not ask for outputs or memory.
class Call : public detail::WithInputs<om2_op_call> {
 public:
  using WithInputs::WithInputs;

  std::span<const int64_t> input_shape(size_t input) const {
    return {given(input).shape, given(input).rank};
  }
  template <class T>
  Tensor<const T> input(size_t input) const {
    if (given(input).data == nullptr) detail::refuse(input, "was dropped by prepare");
    return detail::tensor_in<T>(given(input), input);
  }

  bool wants_output(size_t output) const { return get()->wants_output(get(), output) != 0; }
  /// The elements to fill. Throws unless type and shape are as inferred.
  template <class T>
  std::span<T> output(size_t output, std::span<const int64_t> shape) const {
    void* data = get()->output(get(), output, kTypeOf<T>, shape.size(), shape.data());
    if (data == nullptr) detail::give_up();
    size_t count = 1;
    for (const int64_t extent : shape) count *= static_cast<size_t>(extent);
    return {static_cast<T*>(data), count};
  }
  template <class T>
  std::span<T> output(size_t output, std::initializer_list<int64_t> shape) const {
    return this->output<T>(output, std::span(shape.begin(), shape.size()));
  }

  /// Uninitialised, aligned to 64 bytes, and valid until execute returns.
  template <class T>
  std::span<T> allocate(size_t count) const {
    static_assert(std::is_trivially_copyable_v<T>);
    void* data =
        get()->allocate(get(), count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T));
    if (data == nullptr) detail::give_up();
    return {static_cast<T*>(data), count};
  }

  int threads() const { return get()->threads; }
  /// Covers [0, count) with calls of `work(begin, end)` on the runtime's threads. `cycles`
  /// estimates the time of one item. `work` may throw.
  template <class Work>
  void parallel(int64_t count, int64_t cycles, const Work& work) const {
    parallel(count, cycles, 0, [&](int64_t begin, int64_t end, void*) { work(begin, end); });
  }
  /// The same with `work(begin, end, scratch)`, where the scratch belongs to the thread.
  template <class Work>
  void parallel(int64_t count, int64_t cycles, size_t scratch_bytes, const Work& work) const {
    struct Job {
      om2_op_call* call;
      const Work* work;
    } job = {get(), &work};
    const om2_op_work run = [](void* context, int64_t begin, int64_t end, void* scratch) {
      const Job& own = *static_cast<Job*>(context);
      detail::catching(own.call, [&] { (*own.work)(begin, end, scratch); });
    };
    if (get()->parallel(get(), count, cycles, scratch_bytes, run, &job) != 0) detail::give_up();
  }
};

namespace detail {

template <class Operator>
struct Steps {
  static int infer(om2_op_infer* step) {
    inferring = step;
    Infer node(*step);
    const int status = catching(step, [&] { Operator::infer(node); });
    inferring = nullptr;
    return status;
  }
  static int prepare(om2_op_prepare* step) {
    Prepare node(*step);
    return catching(step, [&] { Operator::prepare(node); });
  }
  static int restore(om2_op_restore* step) {
    return catching(step, [&] {
      if constexpr (std::is_constructible_v<Operator, Node&>) {
        Node node(*step->node);
        step->instance = new Operator(node);
      } else {
        step->instance = new Operator();
      }
    });
  }
  static int execute(om2_op_call* step) {
    Call call(*step);
    return catching(step, [&] { static_cast<const Operator*>(step->instance)->execute(call); });
  }
  static void release(void* instance) { delete static_cast<Operator*>(instance); }
};

}  // namespace detail

/// A row for OM2_EXPORT_OPERATORS. It serves the opsets of `domain` from `version` on.
template <class Operator>
constexpr om2_operator define(const char* domain, const char* type, int64_t version = 1) {
  using Steps = detail::Steps<Operator>;
  om2_operator row = {sizeof(om2_operator), domain,  type,           version,       Steps::infer,
                      Steps::execute,       nullptr, Steps::restore, Steps::release};
  // By its name alone, so that one with the wrong parameters is an error and not left out.
  if constexpr (requires { &Operator::prepare; }) row.prepare = Steps::prepare;
  return row;
}

}  // namespace om2::op
