#include "runtime/trace/tracer.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "runtime/trace/dump.h"

namespace om2::runtime {

Tracer::Tracer(const om2_trace_options& options)
    : options_(options), filters_(options.filters, options.filters + options.filter_count) {
  if (options.dump_folder != nullptr) {
    dump_ = std::make_unique<Dump>(options.dump_folder, options.statistics_only != 0);
  }
}

Tracer::~Tracer() = default;

bool Tracer::matches(const char* name) const {
  // A name may hold brackets or backslashes, which a pattern would not take as they are.
  return std::ranges::any_of(filters_, [&](const std::string& filter) {
    return filter == name || fnmatch(filter.c_str(), name, 0) == 0;
  });
}

bool Tracer::chooses(std::span<const om2_node> nodes) const {
  const auto is_chosen = [&](const om2_node& node) {
    return matches(node.name) || matches(node.type);
  };
  return filters_.empty() || std::ranges::any_of(nodes, is_chosen);
}

void Tracer::call(om2_task_callback callback, const om2_task_record& record) const {
  if (callback == nullptr || callback(options_.context, &record) == 0) return;
  throw Error(Fault::kCancelled,
              fmt::format("a tracer's callback stopped the run at task {}", record.task),
              "have it return 0 to go on");
}

}  // namespace om2::runtime
