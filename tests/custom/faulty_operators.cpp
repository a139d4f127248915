// Copies a vector, unless the attribute `fault` makes it go wrong. Execute goes wrong only if the
// first element is negative, so that a test can see the same model recover.
#include <algorithm>
#include <om2/custom_op.hpp>

namespace {

namespace op = om2::op;

bool has(const op::Node& node, std::string_view fault) {
  return node.attribute<std::string_view>("fault") == fault;
}

struct Faulty {
  static void infer(op::Infer& node) {
    const op::Extent n = node.input_shape<float>(0, 1)[0];
    if (has(node, "infer throws")) throw std::runtime_error("out of ideas");
    if (has(node, "no output inferred")) return;
    op::Shape shape = {has(node, "count") ? node.at_most(n) : n};
    node.set_output(1, OM2_FLOAT32, shape);
    if (has(node, "one more")) shape[0] += 1;
    if (has(node, "too few")) shape[0] -= 5;
    if (has(node, "one more axis")) shape.emplace_back(1);
    if (has(node, "division by zero")) shape[0] /= 0;
    if (has(node, "arithmetic on a count")) shape[0] = node.at_most(n) + 1;
    if (has(node, "forged extent")) shape[0] = op::Extent(om2_extent{0, 1'000'000});
    const om2_type type = has(node, "unknown type") ? 99 : OM2_FLOAT32;
    node.set_output(0, has(node, "integers") ? OM2_INT32 : type, shape);
  }

  static void prepare(op::Prepare& node) {
    if (has(node, "needs a constant")) node.constant<float>(0);
    node.save(std::vector<char>(8192, 1));
  }

  explicit Faulty(const op::Node& node) : ballast(1000) {
    if (has(node, "restore throws")) throw std::runtime_error("the state is stale");
  }

  void execute(op::Call& call) const {
    const auto x = call.input<float>(0);
    const int64_t n = std::ssize(x);
    const auto goes = [&](std::string_view fault) { return x[0] < 0 && has(call, fault); };
    const auto in_parallel = [&](const auto& work) {
      call.parallel(100, 1'000'000, [&](int64_t /*begin*/, int64_t /*end*/) { work(); });
    };
    if (goes("execute throws")) throw std::runtime_error("no negative numbers");
    if (goes("throws a number")) throw 1;  // NOLINT(bugprone-std-exception-baseclass)
    if (goes("fails quietly")) call.get()->fail(call.get(), "and carries on");
    if (goes("throws in parallel")) in_parallel([] { throw std::runtime_error("from a worker"); });
    if (goes("nests parallel")) in_parallel([&] { in_parallel([] {}); });
    if (goes("allocates in parallel")) in_parallel([&] { call.allocate<float>(1); });
    if (goes("allocates too much")) call.allocate<float>(SIZE_MAX / 2);
    if (goes("too much scratch")) call.parallel(1, 1, SIZE_MAX, [](int64_t, int64_t, void*) {});
    if (goes("no output given")) return;
    if (goes("third output")) call.output<float>(2, {n});
    if (goes("other type")) call.output<double>(0, {n});
    if (goes("count")) call.output<float>(0, {x[0] == -1 ? n + 1 : n});
    std::ranges::copy(x, call.output<float>(0, {n}).begin());
    std::ranges::fill(call.output<float>(1, {goes("count") ? n - 1 : n}), 0);
  }

  std::vector<char> ballast;  // So that an instance which is not released shows.
};

}  // namespace

OM2_EXPORT_OPERATORS(op::define<Faulty>("test", "Faulty"))
