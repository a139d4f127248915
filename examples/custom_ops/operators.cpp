// Two custom operators, one without state and one with. export.py makes a model that uses them.
//
//   om2 compile model.onnx --custom-ops operators.cpp -o model.om2
#include <cmath>
#include <om2/custom_op.hpp>

namespace {

namespace op = om2::op;

/// y = x + sin(alpha x)^2 / alpha
struct Snake {
  static void infer(op::Infer& node) {
    node.set_output(0, OM2_FLOAT32, node.input_shape<float>(0));
  }

  explicit Snake(const op::Node& node) : alpha(node.attribute("alpha", 1.0F)) {}

  void execute(op::Call& call) const {
    const auto x = call.input<float>(0);
    const auto y = call.output<float>(0, x.shape);
    call.parallel(std::ssize(x), /*cycles=*/30, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const float wave = std::sin(alpha * x[i]);
        y[i] = x[i] + wave * wave / alpha;
      }
    });
  }

  float alpha;
};

/// y[rows, n] = x[rows, k] times the transpose of w[n, k], a constant that is mostly zeros. The
/// archive holds only the others.
struct SparseLinear {
  struct Entry {
    int32_t output, input;
    float weight;
  };

  static void infer(op::Infer& node) {
    const op::Shape x = node.input_shape<float>(0, /*rank=*/2);
    const op::Shape w = node.input_shape<float>(1, /*rank=*/2);
    node.require_equal(x[1], w[1], "x and w must have as many columns");
    node.require(max(w[0], w[1]) <= INT32_MAX, "w is too large");
    node.set_output(0, OM2_FLOAT32, {x[0], w[0]});
  }

  static void prepare(op::Prepare& node) {
    const auto w = node.constant<float>(1);
    for (int32_t output = 0; output < w.shape[0]; ++output) {
      for (int32_t input = 0; input < w.shape[1]; ++input) {
        const float weight = w[output * w.shape[1] + input];
        if (weight != 0) node.save(Entry{output, input, weight});
      }
    }
    node.drop_input(1);
  }

  explicit SparseLinear(const op::Node& node) : entries(node.state<Entry>()) {}

  void execute(op::Call& call) const {
    const auto x = call.input<float>(0);
    const int64_t rows = x.shape[0];
    const int64_t k = x.shape[1];
    const int64_t n = call.input_shape(1)[0];
    const auto y = call.output<float>(0, {rows, n});
    call.parallel(rows, /*cycles=*/n + 2 * std::ssize(entries), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        for (float& sum : y.subspan(row * n, n)) sum = 0;
        for (const auto& [output, input, weight] : entries) {
          y[row * n + output] += weight * x[row * k + input];
        }
      }
    });
  }

  std::span<const Entry> entries;  // In the mapped archive.
};

}  // namespace

OM2_EXPORT_OPERATORS(op::define<Snake>("example", "Snake"),
                     op::define<SparseLinear>("example", "SparseLinear"))
