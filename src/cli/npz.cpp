#include "cli/npz.h"

#include <fmt/core.h>
#include <minizip/unzip.h>

#include <cstring>
#include <memory>

#include "archive/zip_writer.h"
#include "base/error.h"
#include "cli/npy.h"

namespace om2::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr size_t kChunk = size_t{1} << 20;

class NpzReader {
 public:
  explicit NpzReader(std::string path) : path_(std::move(path)), zip_(unzOpen64(path_.c_str())) {
    require(zip_ != nullptr);
  }

  std::vector<NpzEntry> entries() {
    std::vector<NpzEntry> entries;
    for (int status = unzGoToFirstFile(zip_.get()); status != UNZ_END_OF_LIST_OF_FILE;
         status = unzGoToNextFile(zip_.get())) {
      require(status == UNZ_OK);
      entries.push_back({current_name(), current_content()});
    }
    return entries;
  }

 private:
  void require(bool holds) const {
    if (holds) return;
    throw Error(Fault::kArgument, fmt::format("'{}' is not a whole .npz file", path_),
                "save it again with numpy.savez; past 4 GiB, use a .npy file for each input");
  }

  std::string current_name() {
    std::string name(UINT16_MAX, '\0');
    unz_file_info64 info{};
    require(unzGetCurrentFileInfo64(zip_.get(), &info, name.data(), name.size(), nullptr, 0,
                                    nullptr, 0) == UNZ_OK);
    name = name.substr(0, info.size_filename);
    return name.ends_with(kSuffix) ? name.substr(0, name.size() - kSuffix.size()) : name;
  }

  /// Grows with the data, since the size that the entry claims may be a lie.
  Bytes current_content() {
    require(unzOpenCurrentFile(zip_.get()) == UNZ_OK);
    std::vector<std::byte> content;
    std::vector<std::byte> chunk(kChunk);
    while (const int count = unzReadCurrentFile(zip_.get(), chunk.data(), kChunk)) {
      require(count > 0);
      content.insert(content.end(), chunk.begin(), chunk.begin() + count);
    }
    require(unzCloseCurrentFile(zip_.get()) == UNZ_OK);
    return Bytes::holding(std::move(content));
  }

  struct Close {
    void operator()(unzFile zip) const { unzClose(zip); }
  };
  std::string path_;
  std::unique_ptr<void, Close> zip_;
};

}  // namespace

bool is_npz(const Bytes& file) {
  return file.view.size() >= 2 && std::memcmp(file.view.data(), "PK", 2) == 0;
}

std::vector<NpzEntry> read_npz(const std::string& path) { return NpzReader(path).entries(); }

void write_npz(const std::string& path, std::span<const NamedTensor> tensors) {
  ZipWriter zip(path);
  for (const auto& [name, data] : tensors) {
    if (name.size() + kSuffix.size() > UINT16_MAX) {
      throw Error(Fault::kArgument, fmt::format("the name '{:.40}...' is too long for .npz", name),
                  "rename that output, or run the model from Python");
    }
    zip.add(name + std::string(kSuffix), format_npy(data));
  }
  zip.finish();
}

}  // namespace om2::cli
