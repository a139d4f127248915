#include "compiler/toolchain/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/toolchain/content_id.h"
#include "compiler/toolchain/headers.h"
#include "compiler/toolchain/system_compiler.h"

namespace om2 {
namespace {

// Starting the compiler and parsing the headers takes as long as optimising three light kernels.
constexpr size_t kKernelsPerStart = 3;
constexpr size_t kLeastBatch = 2 * kKernelsPerStart;
constexpr size_t kMostBatch = 64;
constexpr size_t kWantedBatches = 8;

std::string includes_for(std::span<const NamedKernel> kernels) {
  std::set<std::string_view> headers = {"kernels/call.h", "kernels/libm_versions.h"};
  for (const NamedKernel& kernel : kernels) {
    headers.insert(kernel.source->headers.begin(), kernel.source->headers.end());
  }
  std::string text;
  for (const std::string_view header : headers) text += fmt::format("#include \"{}\"\n", header);
  return text;
}

std::vector<std::string> flags_for(Effort effort, std::string_view processor) {
  return {effort == Effort::kCold ? "-O0" : "-O2", fmt::format("-march={}", processor)};
}

size_t batch_size(Effort effort, size_t kernels) {
  if (effort == Effort::kHeavy) return 1;
  return std::clamp(kernels / kWantedBatches + 1, kLeastBatch, kMostBatch);
}

}  // namespace

Unit host_unit(const std::string& host_program) {
  return {"#include \"kernels/libm_versions.h\"\n" + host_program,
          flags_for(Effort::kCold, known_targets().front().architecture)};
}

std::vector<ContentId> kernel_ids(const std::vector<KernelSource>& kernels, const Target& target) {
  const std::vector<std::string> common = common_flags();
  std::map<std::string, ContentId> ids_of_includes;
  std::vector<ContentId> ids;
  for (const KernelSource& kernel : kernels) {
    const std::string includes = includes_for({{{"", &kernel}}});
    ContentId& headers = ids_of_includes[includes];
    if (headers.empty()) headers = id_of(headers_included_by(includes));
    const std::vector<std::string> own = flags_for(kernel.effort, target.name);
    std::vector<std::string_view> parts = {kernel.declarations, kernel.body, headers};
    parts.insert(parts.end(), own.begin(), own.end());
    parts.insert(parts.end(), common.begin(), common.end());
    ids.push_back(content_id_of_parts(parts));
  }
  return ids;
}

std::vector<Unit> kernel_units(const std::vector<KernelSource>& kernels,
                               const std::vector<ContentId>& ids, const Target& target) {
  std::map<Effort, std::vector<NamedKernel>> groups;
  std::set<std::string_view> seen;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (seen.insert(ids[i]).second) groups[kernels[i].effort].push_back({ids[i], &kernels[i]});
  }
  std::vector<NamedKernel>& cold = groups[Effort::kCold];
  std::vector<NamedKernel>& light = groups[Effort::kLight];
  if (!light.empty() && cold.size() <= kKernelsPerStart) {
    light.insert(light.end(), cold.begin(), cold.end());
    cold.clear();
  }

  std::vector<Unit> units;
  // Cold code last: of an inline function's copies, the linker keeps the first.
  for (const Effort effort : {Effort::kHeavy, Effort::kLight, Effort::kCold}) {
    const std::span<const NamedKernel> group = groups[effort];
    const size_t size = batch_size(effort, group.size());
    for (size_t first = 0; first < group.size(); first += size) {
      const auto batch = group.subspan(first, std::min(size, group.size() - first));
      units.push_back({kernels_text(batch), flags_for(effort, target.name)});
    }
  }
  if (units.empty()) units.push_back({"", flags_for(Effort::kCold, target.name)});
  return units;
}

std::string kernels_text(std::span<const NamedKernel> kernels) {
  std::string text = includes_for(kernels) + "\nnamespace om2::kernels {\n";
  for (const auto& [name, source] : kernels) {
    text += fmt::format(
        "\nnamespace {{ namespace k{0:.16} {{\n{1}"
        "OM2_INLINE void run(Call call) {{\n{2}}}\n}} }}\n"
        "extern \"C\" [[gnu::visibility(\"default\")]]\n"
        "void om2_kernel_{0}(Call call) {{ k{0:.16}::run(call); }}\n",
        name, source->declarations, source->body);
  }
  return text + "\n}  // namespace om2::kernels\n";
}

}  // namespace om2
