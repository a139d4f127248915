#include "cli/trace_file.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/file.h"
#include "cli/profile_text.h"

namespace om2::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kProcess = 1;

/// Perfetto keeps id 0 for the idle task.
int64_t id_of(int64_t thread) { return thread + 1; }

Json slice(const std::string& name, const std::string& category, const om2_thread_span& span,
           int64_t origin_ns, Json args) {
  // A nanosecond short, or rounding could make a slice reach into the next.
  const int64_t ns = std::max<int64_t>(span.end_ns - span.start_ns - 1, 0);
  return {{"name", name},
          {"cat", category},
          {"ph", "X"},
          {"ts", static_cast<double>(span.start_ns - origin_ns) / 1000},
          {"dur", static_cast<double>(ns) / 1000},
          {"pid", kProcess},
          {"tid", id_of(span.thread)},
          {"args", std::move(args)}};
}

Json label(const char* what, int64_t thread, const std::string& name) {
  return {{"name", what},
          {"ph", "M"},
          {"pid", kProcess},
          {"tid", id_of(thread)},
          {"args", {{"name", name}}}};
}

Json details_of(const TaskProfile& task) {
  Json nodes = Json::array();
  for (const NodeLabel& node : task.nodes) nodes.push_back(node.name + " (" + node.type + ")");
  return {{"task", task.task},
          {"kind", task.title()},
          {"shapes", shapes_text(task)},
          {"nodes", std::move(nodes)},
          {"flops", task.cost.flops / std::max(task.cost.calls, 1.0)},
          {"bytes", task.cost.bytes / std::max(task.cost.calls, 1.0)}};
}

}  // namespace

void Timeline::add(const om2_task_record& record) {
  start_ns = record.run_start_ns;
  end_ns = record.run_end_ns;
  slices.push_back({record.task, {.start_ns = record.start_ns, .end_ns = record.end_ns}});
  const std::span spans(record.spans, record.span_count);
  if (std::ranges::all_of(spans, [](const auto& span) { return span.thread == 0; })) return;
  for (const om2_thread_span& span : spans) slices.push_back({record.task, span});
}

void write_trace(const std::string& path, const Timeline& timeline, const ProfileReport& report) {
  std::map<int64_t, const TaskProfile*> tasks;
  for (const TaskProfile& task : report.tasks) tasks[task.task] = &task;
  const om2_thread_span whole{.start_ns = timeline.start_ns, .end_ns = timeline.end_ns};
  Json events = Json::array({label("process_name", 0, "om2"),
                             slice("run", "run", whole, timeline.start_ns, Json::object())});
  std::set<int64_t> threads = {0};
  for (const auto& [number, span] : timeline.slices) {
    const TaskProfile& task = *tasks.at(number);
    const bool is_whole = span.blocks == 0;
    const std::string name = task.nodes.empty() ? task.title() : leading_node(task).name;
    events.push_back(
        slice(name, is_whole ? task.kind : "blocks", span, timeline.start_ns,
              is_whole ? details_of(task) : Json{{"task", number}, {"blocks", span.blocks}}));
    threads.insert(span.thread);
  }
  for (const int64_t thread : threads) {
    events.push_back(
        label("thread_name", thread, thread == 0 ? "caller" : "worker " + std::to_string(thread)));
  }
  // The events come first: Perfetto may stop reading at a key that it does not know.
  const Json trace = {{"traceEvents", std::move(events)},
                      {"profile", Json::parse(as_json(report))}};
  const std::string text = trace.dump(-1, ' ', /*ensure_ascii=*/false) + '\n';
  write_file(path, std::as_bytes(std::span(text)));
}

}  // namespace om2::cli
