#include "archive/writer.h"

#include "archive/checksum.h"
#include "archive/format.h"
#include "archive/json.h"
#include "archive/zip_writer.h"
#include "base/error.h"

namespace om2 {
namespace {

std::span<const std::byte> bytes_in(const std::string& text) {
  return std::as_bytes(std::span(text));
}

}  // namespace

struct ArchiveWriter::State {
  explicit State(const std::string& path) : zip(path) {}

  void add_file(const std::string& name, std::span<const std::byte> data) {
    require_invariant(manifest.files.emplace(name, checksum(data)).second,
                      "an archive entry was added twice");
    zip.add(name, data);
  }

  ZipWriter zip;
  format::Manifest manifest{.producer = OM2_VERSION};
};

ArchiveWriter::ArchiveWriter(const std::string& path) : state_(std::make_unique<State>(path)) {}

ArchiveWriter::~ArchiveWriter() = default;

void ArchiveWriter::add_weight(const ContentId& id, const std::string& packing,
                               std::span<const std::byte> data) {
  if (state_->manifest.weights.contains(id)) return;
  state_->manifest.weights[id] = {packing, checksum(data)};
  state_->zip.add(format::weight_entry(id), data);
}

void ArchiveWriter::add_kernel_library(const Target& target, std::span<const std::byte> library) {
  state_->add_file(format::kernels_entry(target), library);
  state_->manifest.targets.push_back(target);
}

void ArchiveWriter::add_model(const ModelInfo& info, const DebugInfo& debug,
                              std::span<const std::byte> host_program) {
  const size_t model = state_->manifest.models.size();
  state_->add_file(format::program_entry(model), host_program);
  state_->add_file(format::debug_entry(model), bytes_in(debug_info_json(debug)));
  state_->add_file(format::meta_entry(model), bytes_in(model_info_json(info)));
  state_->manifest.models.push_back(info.name);
}

int64_t ArchiveWriter::finish() {
  const std::string manifest = manifest_json(state_->manifest);
  state_->zip.add(std::string(format::kManifest), bytes_in(manifest));
  state_->zip.add(std::string(format::kManifestHash),
                  bytes_in(checksum_text(checksum(bytes_in(manifest)))));
  return state_->zip.finish();
}

}  // namespace om2
