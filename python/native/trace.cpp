#include "om2/trace.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "gil.h"
#include "run_arguments.h"

namespace om2::python {
namespace {

nb::list describe(std::span<const om2_value> tensors) {
  nb::list described;
  for (const om2_value& tensor : tensors) {
    described.append(nb::make_tuple(text(tensor.name), om2_type_name(tensor.type),
                                    std::vector(tensor.shape, tensor.shape + tensor.rank),
                                    tensor.data != nullptr ? copy_of(tensor) : nb::none()));
  }
  return described;
}

int give(nb::handle callback, const om2_task_record& record) {
  const GilHeld held;
  nb::list nodes;
  for (const om2_node& node : std::span(record.nodes, record.node_count)) {
    nodes.append(nb::make_tuple(text(node.name), text(node.type)));
  }
  nb::list spans;
  for (const om2_thread_span& span : std::span(record.spans, record.span_count)) {
    spans.append(nb::make_tuple(span.thread, span.start_ns, span.end_ns, span.blocks));
  }
  const nb::tuple arguments =
      nb::make_tuple(nodes, describe({record.inputs, record.input_count}),
                     describe({record.outputs, record.output_count}), spans,
                     nb::make_tuple(record.task, text(record.kind), text(record.algorithm),
                                    record.flops, record.bytes, record.start_ns, record.end_ns,
                                    record.run_start_ns, record.run_end_ns));
  const nb::object stop = nb::steal(checked(
      or_sleep_at_exit([&] { return PyObject_CallObject(callback.ptr(), arguments.ptr()); })));
  return nb::cast<bool>(stop) ? 1 : 0;
}

/// The callbacks are only borrowed, so that Python's collector sees every cycle through them.
class PythonTracer {
 public:
  PythonTracer(nb::handle on_profile, nb::handle on_tensors, const nb::bytes& folder,
               bool statistics_only, const std::vector<std::string>& filters, int32_t operands,
               int32_t check)
      : on_profile_(on_profile),
        on_tensors_(on_tensors),
        tracer_({.check = check,
                 .on_profile = on_profile.is_none() ? nullptr : call<&PythonTracer::on_profile_>,
                 .on_tensors = on_tensors.is_none() ? nullptr : call<&PythonTracer::on_tensors_>,
                 .context = this,
                 .dump_folder = folder.size() > 0 ? folder.c_str() : nullptr,
                 .statistics_only = statistics_only ? 1 : 0,
                 .operands = operands,
                 .filters = c_strings(filters).data(),
                 .filter_count = filters.size()}) {}

  om2_tracer* get() const { return tracer_.get(); }

 private:
  template <nb::handle PythonTracer::*kCallback>
  static int call(void* self, const om2_task_record* record) {
    return give(static_cast<PythonTracer*>(self)->*kCallback, *record);
  }

  static std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<const char*> pointers;
    pointers.reserve(strings.size());
    for (const std::string& string : strings) pointers.push_back(string.c_str());
    return pointers;
  }

  nb::handle on_profile_, on_tensors_;
  Tracer tracer_;
};

}  // namespace

om2_tracer* tracer_in(nb::handle tracer) { return nb::cast<const PythonTracer&>(tracer).get(); }

void bind_trace(nb::module_& module) {
  nb::class_<PythonTracer>(module, "Tracer")
      .def(nb::init<nb::handle, nb::handle, const nb::bytes&, bool, const std::vector<std::string>&,
                    int32_t, int32_t>(),
           nb::arg("on_profile").none(), nb::arg("on_tensors").none(), nb::arg("folder"),
           nb::arg("statistics_only"), nb::arg("filters"), nb::arg("operands"), nb::arg("check"));
}

}  // namespace om2::python
