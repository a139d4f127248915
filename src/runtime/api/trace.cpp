// The functions of trace.h.
#include <fmt/core.h>

#include "base/error.h"
#include "runtime/api/boundary.h"
#include "runtime/trace/tracer.h"

namespace om2::runtime {
namespace {

void check_choice(std::string_view field, int32_t value, int32_t last) {
  if (value >= 0 && value <= last) return;
  throw Error(Fault::kArgument, fmt::format("the trace option `{}` is {}", field, value),
              "use one of its constants in trace.h");
}

}  // namespace
}  // namespace om2::runtime

using namespace om2::runtime;

om2_status om2_tracer_create(const om2_trace_options* options, om2_tracer** tracer) {
  return hand_over(tracer, "tracer", [&] {
    const om2_trace_options own = read_options(options);
    check_choice("check", own.check, OM2_CHECK_FINITE_STRICT);
    check_choice("operands", own.operands, OM2_OUTPUTS_ONLY);
    if (own.filter_count > 0) require(static_cast<const void*>(own.filters), "filters");
    for (const char* filter : std::span(own.filters, own.filter_count)) require(filter, "filters");
    return std::make_unique<om2_tracer>(own);
  });
}

void om2_tracer_free(om2_tracer* tracer) { delete tracer; }
