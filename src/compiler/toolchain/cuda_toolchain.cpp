#include "compiler/toolchain/cuda_toolchain.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "compiler/toolchain/cache.h"
#include "compiler/toolchain/content_id.h"
#include "compiler/toolchain/folders.h"
#include "compiler/toolchain/headers.h"
#include "compiler/toolchain/processes.h"
#include "compiler/toolchain/units.h"

namespace om2 {
namespace {

/// Without contraction, as on the CPU, so that a model's own arithmetic rounds where it says.
const Command kPtxFlags = {"-ptx", "-std=c++20", "-arch=compute_80", "-I.", "-w", "-fmad=false"};

std::string find_nvcc() {
  const std::string chosen = environment_variable("OM2_NVCC");
  std::optional<std::string> path = find_program(chosen.empty() ? "nvcc" : chosen);
  if (!path && chosen.empty()) path = find_program("/usr/local/cuda/bin/nvcc");
  if (path) return *path;
  throw Error(Fault::kToolchain,
              chosen.empty() ? "the target cuda needs nvcc, which is not on PATH"
                             : fmt::format("cannot find the '{}' that OM2_NVCC names", chosen),
              "install the CUDA toolkit or set OM2_NVCC to its nvcc; only compiling needs it");
}

std::string module_text(std::span<const NamedKernel> kernels) {
  std::string text =
      includes_for(kernels, {"kernels/cuda/call.h"}) + "\nnamespace om2::kernels {\n";
  for (const auto& [name, source] : kernels) {
    text += fmt::format(
        "\nnamespace k{0:.16} {{\n{1}OM2_INLINE void run(const Call* call) {{\n{2}}}\n}}\n"
        "OM2_KERNEL(k{0:.16}::kThreads) om2_kernel_{0}(const k{0:.16}::Call call) {{\n"
        "  k{0:.16}::run(&call);\n}}\n",
        name, source->declarations, source->body);
  }
  return text + "\n}  // namespace om2::kernels\n";
}

ContentId id_of_text(const std::string& text, std::string_view more = "") {
  const ContentId headers = id_of(headers_included_by(text));
  std::vector<std::string_view> parts = {text, headers, more};
  parts.insert(parts.end(), kPtxFlags.begin(), kPtxFlags.end());
  return content_id_of_parts(parts);
}

/// Runs of nvcc, each of which makes one file that is named by its key in the cache.
class NvccBuild {
 public:
  explicit NvccBuild(const Progress& progress) : nvcc_(find_nvcc()), progress_(progress) {
    run({{nvcc_, "--version"}},
        [&](size_t, const Outcome& outcome) { identity_ = outcome.output; });
    for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}) {
      identity_ += environment_variable(name) + '\n';
    }
  }

  /// Changes when nvcc or the flags that it takes from the environment do.
  const std::string& identity() const { return identity_; }

  /// Makes `product` what nvcc gives for `source`: now if the cache has it, or else in finish().
  void add(const ContentId& key, Command flags, const std::string& source_name,
           std::string_view source, Bytes& product) {
    if (const std::optional<Bytes> cached = cache_.find(key)) {
      product = *cached;
      return;
    }
    write_into(folder_.path(), source_name, source);
    if (source_name.ends_with(".cu")) {
      for (const auto& [name, text] : headers_included_by(source)) {
        write_into(folder_.path(), name, text);
      }
    }
    flags.insert(flags.begin(), nvcc_);
    flags.insert(flags.end(), {source_name, "-o", key + ".out"});
    commands_.push_back(std::move(flags));
    wanted_.emplace_back(key, &product);
    ++total_;
  }

  void finish() {
    const auto wanted = std::exchange(wanted_, {});
    run(std::exchange(commands_, {}), [&](size_t index, const Outcome&) {
      const auto& [key, product] = wanted[index];
      const Bytes file = map_file(fmt::format("{}/{}.out", folder_.path(), key));
      *product = Bytes::holding(std::string(file.text()));
      cache_.store(key, *product);
      ++done_;
    });
  }

 private:
  void run(const std::vector<Command>& commands,
           const std::function<void(size_t, const Outcome&)>& succeeded) {
    const auto finished = [&](size_t index, const Outcome& outcome) {
      if (outcome.failure.empty()) return succeeded(index, outcome);
      throw Error(Fault::kToolchain,
                  fmt::format("'{}' {}:\n{}", nvcc_, outcome.failure, outcome.output),
                  "check that this nvcc knows the targets' architectures and supports your g++. If "
                  "it does, this is a bug in om2; please report it with the model");
    };
    run_commands(commands, folder_.path(), finished, [&] { progress_(done_, total_); });
  }

  TemporaryFolder folder_;
  Cache cache_;
  std::string nvcc_;
  const Progress& progress_;
  std::string identity_;
  std::vector<Command> commands_;
  std::vector<std::pair<ContentId, Bytes*>> wanted_;
  int64_t done_ = 0;
  int64_t total_ = 0;
};

}  // namespace

CudaBinaries build_cuda_kernels(const std::vector<Sources>& models,
                                const std::vector<int>& architectures, const Progress& progress) {
  CudaBinaries binaries;
  std::vector<NamedKernel> generated;
  std::set<ContentId> seen;
  for (const Sources& model : models) {
    std::vector<ContentId>& ids = binaries.ids.emplace_back();
    for (const KernelSource& kernel : model.cuda_kernels) {
      const bool is_built_in = !kernel.built_in.empty();
      ids.push_back(is_built_in ? kernel.built_in : id_of_text(module_text({{{"", &kernel}}})));
      if (!is_built_in && seen.insert(ids.back()).second)
        generated.push_back({ids.back(), &kernel});
    }
  }

  NvccBuild build(progress);
  const std::vector<std::span<const NamedKernel>> batches = batches_of(generated);
  binaries.modules.resize(batches.size());
  for (size_t i = 0; i < batches.size(); ++i) {
    CudaModule& module = binaries.modules[i];
    const std::string text = module_text(batches[i]);
    module.id = id_of_text(text, build.identity());
    for (const NamedKernel& kernel : batches[i]) module.kernels.push_back(kernel.name);
    build.add(module.id, kPtxFlags, module.id + ".cu", text, module.ptx);
  }
  build.finish();
  for (CudaModule& module : binaries.modules) {
    module.cubins.resize(architectures.size());
    for (size_t i = 0; i < architectures.size(); ++i) {
      const std::string architecture = fmt::format("-arch=sm_{}", architectures[i]);
      build.add(content_id_of_parts({module.id, architecture}), {"-cubin", architecture},
                module.id + ".ptx", module.ptx.text(), module.cubins[i]);
    }
  }
  build.finish();
  return binaries;
}

void save_cuda_sources(const std::vector<KernelSource>& kernels, const std::string& folder) {
  std::vector<NamedKernel> numbered;
  for (const KernelSource& kernel : kernels) {
    if (kernel.built_in.empty())
      numbered.push_back({std::to_string(&kernel - kernels.data()), &kernel});
  }
  const std::string text = module_text(numbered);
  write_into(folder, "kernels.cu", text);
  for (const auto& [name, header] : headers_included_by(text)) write_into(folder, name, header);
}

}  // namespace om2
