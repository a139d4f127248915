// Operators that between them use all of the interface.
#include <algorithm>
#include <atomic>
#include <functional>
#include <om2/custom_op.hpp>

namespace {

namespace op = om2::op;

struct SameShape {
  static void infer(op::Infer& node) {
    node.set_output(0, OM2_FLOAT32, node.input_shape<float>(0));
  }
};

void require(bool holds, const char* cause) {
  if (!holds) throw std::runtime_error(cause);
}

bool is_aligned(const void* data) { return reinterpret_cast<uintptr_t>(data) % 64 == 0; }

template <int kVersion>
struct AddVersion : SameShape {
  void execute(op::Call& call) const {
    const auto x = call.input<float>(0);
    std::ranges::transform(x, call.output<float>(0, x.shape).begin(),
                           [](float element) { return element + kVersion; });
  }
};

/// y = x + the running sums of a constant vector, which are its state.
struct AddSums : SameShape {
  static void prepare(op::Prepare& node) {
    float sum = 0;
    for (const float element : node.constant<float>(1)) node.save(sum += element);
    node.drop_input(1);
  }

  explicit AddSums(const op::Node& node) : sums(node.state<float>()) {
    require(is_aligned(sums.data()), "the state is not aligned");
  }

  void execute(op::Call& call) const {
    require(call.input_shape(1)[0] == std::ssize(sums), "a dropped input has lost its shape");
    const auto x = call.input<float>(0);
    const auto y = call.output<float>(0, x.shape);
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] + sums[i % sums.size()];
  }

  std::span<const float> sums;
};

/// y = [how many nodes have been prepared up to this one, whether input 0 was constant, the first
/// extent of input 0 as prepare saw it, how many executions came before].
struct Witness {
  static void infer(op::Infer& node) { node.set_output(0, OM2_INT64, {4}); }
  static void prepare(op::Prepare& node) {
    static int64_t prepared = 0;
    node.save(std::vector<int64_t>{++prepared, node.is_constant(0), node.input_shape(0)[0]});
  }

  void execute(op::Call& call) const {
    const auto y = call.output<int64_t>(0, {4});
    std::ranges::copy(call.state<int64_t>(), y.begin());
    y[3] = executions++;
  }

  mutable std::atomic<int64_t> executions = 0;
};

/// For a[n, k] and b[m, k], zeros of a shape that takes every operation on extents.
struct Arithmetic {
  template <class Number>
  static std::vector<Number> shape_for(Number n, Number m, Number k) {
    using std::max, std::min;
    return {n + m, n * m, (n + 1) / 2, min(n, m), max(n, m), n % 3 + k - 1};
  }

  static void infer(op::Infer& node) {
    const op::Shape a = node.input_shape<float>(0, 2);
    const op::Shape b = node.input_shape<float>(1, 2);
    const op::Extent k = node.require_equal(a[1], b[1], "the columns differ");
    node.require(a[0] != 13, "thirteen rows");
    node.require(b[0] <= 9, "too many rows");
    node.set_output(0, OM2_UINT8, shape_for(a[0], b[0], k));
  }

  void execute(op::Call& call) const {
    const auto a = call.input_shape(0);
    std::ranges::fill(call.output<uint8_t>(0, shape_for(a[0], call.input_shape(1)[0], a[1])), 0);
  }
};

/// Ones, in the shape that the input holds.
struct Ones {
  static void infer(op::Infer& node) { node.set_output(0, OM2_FLOAT32, node.input_elements(0)); }
  void execute(op::Call& call) const {
    std::ranges::fill(call.output<float>(0, call.input<int64_t>(0)), 1);
  }
};

/// The columns of x[2, n] whose first element is over an optional threshold, and their numbers.
struct Columns {
  static void infer(op::Infer& node) {
    const op::Extent count = node.at_most(node.input_shape<float>(0, 2)[1]);
    node.set_output(0, OM2_FLOAT32, {2, count});
    node.set_output(1, OM2_INT64, {count});
  }

  void execute(op::Call& call) const {
    const auto x = call.input<float>(0);
    const float threshold = call.has_input(2) ? call.input<float>(2)[0] : 0;
    const auto found = call.allocate<int64_t>(x.shape[1]);
    int64_t count = 0;
    for (int64_t i = 0; i < x.shape[1]; ++i) {
      if (x[i] > threshold) found[count++] = i;
    }
    const auto y = call.output<float>(0, {2, count});
    for (int64_t i = 0; i < 2 * count; ++i) y[i] = x[i / count * x.shape[1] + found[i % count]];
    if (!call.wants_output(1)) return;
    std::ranges::copy(found.first(count), call.output<int64_t>(1, {count}).begin());
  }
};

/// The numbers and bytes of attributes of every kind, end to end.
struct Attributes {
  static void infer(op::Infer& node) {
    node.set_output(0, OM2_FLOAT64, {std::ssize(Attributes(node).numbers)});
  }

  explicit Attributes(const op::Node& node) {
    numbers = {static_cast<double>(node.attribute<int>("i")), node.attribute<float>("f"),
               node.attribute("absent", 0.25)};
    add(node.attribute<std::vector<int64_t>>("ints"));
    add(node.attribute<std::vector<float>>("floats"));
    add(node.attribute<std::string>("s"));
    for (const auto text : node.attribute<std::vector<std::string_view>>("strings")) {
      numbers.push_back(static_cast<double>(text.size()));
      add(text);
    }
    const auto tensor = node.attribute<op::Tensor<const int16_t>>("t");
    add(tensor.shape);
    add(tensor);
  }

  void add(const auto& more) { numbers.insert(numbers.end(), more.begin(), more.end()); }

  void execute(op::Call& call) const {
    std::ranges::copy(numbers, call.output<double>(0, {std::ssize(numbers)}).begin());
  }

  std::vector<double> numbers;
};

/// y = the sorted rows of input 0, plus input 1. Each term goes through memory of its own.
struct SortRows : SameShape {
  void execute(op::Call& call) const {
    const auto x = call.input<float>(0);
    const auto y = call.output<float>(0, x.shape);
    const auto sorted = call.allocate<float>(x.size());
    const auto copy = call.allocate<float>(x.size());
    require(is_aligned(sorted.data()) && is_aligned(copy.data()), "the memory is not aligned");
    std::ranges::copy(call.input<float>(1), copy.begin());
    const int64_t n = x.shape[1];
    call.parallel(x.shape[0], 100 * n, n * sizeof(float),
                  [&](int64_t begin, int64_t end, void* own) {
                    const std::span row(static_cast<float*>(own), n);
                    for (int64_t i = begin; i < end; ++i) {
                      std::ranges::copy(x.subspan(i * n, n), row.begin());
                      std::ranges::sort(row);
                      std::ranges::copy(row, sorted.subspan(i * n).begin());
                    }
                  });
    std::ranges::transform(sorted, copy, y.begin(), std::plus());
  }
};

}  // namespace

OM2_EXPORT_OPERATORS(op::define<AddVersion<2>>("test", "AddVersion", 2),
                     op::define<AddVersion<5>>("test", "AddVersion", 5),
                     op::define<AddSums>("test", "AddSums"), op::define<Witness>("test", "Witness"),
                     op::define<Arithmetic>("test", "Arithmetic"), op::define<Ones>("test", "Ones"),
                     op::define<Columns>("test", "Columns"),
                     op::define<Attributes>("test", "Attributes"),
                     op::define<SortRows>("test", "SortRows"))
