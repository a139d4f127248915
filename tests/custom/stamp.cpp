// y = x + STAMP, in versions whose symbols all have the same names.
#include <om2/custom_op.hpp>

/// g++ makes its variable STB_GNU_UNIQUE: one for the process, whichever library brought it.
inline std::vector<float>& stamps() {
#ifdef PER_THREAD
  thread_local
#endif
      static std::vector<float>
          values = {STAMP};
  return values;
}

struct Stamp {
  static void infer(om2::op::Infer& node) { node.set_output(0, OM2_FLOAT32, node.input_shape(0)); }

  void execute(om2::op::Call& call) const {
    const auto x = call.input<float>(0);
    const auto y = call.output<float>(0, x.shape);
    for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] + stamps().front();
  }
};

OM2_EXPORT_OPERATORS(om2::op::define<Stamp>("test", "Stamp"))
