#include "runtime/trace/dump.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "archive/checksum.h"
#include "base/error.h"
#include "base/file.h"
#include "base/npy.h"
#include "runtime/trace/operand.h"

namespace om2::runtime {
namespace {

using Json = nlohmann::json;

constexpr const char* kIndex = "index.jsonl";

[[noreturn]] void fail(const std::string& path, const std::error_code& error) {
  throw Error(Fault::kFile, fmt::format("cannot write '{}': {}", path, error.message()),
              "check that the place may be written to and has room");
}

std::error_code last_error() { return {errno, std::generic_category()}; }

/// A file name that is safe in any file system and any shell. `name` is UTF-8.
std::string stem_for(std::string_view name) {
  constexpr size_t kMostBytes = 200;
  const auto continues_a_letter = [](char byte) { return (byte & 0xc0) == 0x80; };
  size_t size = std::min(name.size(), kMostBytes);
  while (size > 0 && size < name.size() && continues_a_letter(name[size])) --size;
  std::string stem(name.substr(0, size));
  for (char& byte : stem) {
    const bool is_letter = (byte & 0x80) != 0 || std::isalnum(byte) != 0;
    const bool joins = (byte == '.' || byte == '-') && &byte != stem.data();
    if (!is_letter && !joins) byte = '_';
  }
  return stem;
}

Json describe(const om2_value& tensor) {
  const Statistics found = statistics_of(tensor);
  return {{"name", tensor.name},
          {"element_type", om2_type_name(tensor.type)},
          {"shape", std::vector(tensor.shape, tensor.shape + tensor.rank)},
          {"min", found.min},
          {"max", found.max},
          {"mean", found.mean},
          {"std", found.deviation},
          {"nans", found.nans},
          {"infinities", found.positive_infinities + found.negative_infinities}};
}

}  // namespace

Dump::Descriptor::~Descriptor() { close(number_); }

Dump::Dump(std::string folder, bool statistics_only)
    : path_(std::move(folder)),
      statistics_only_(statistics_only),
      folder_(open_folder()),
      index_(create(kIndex)) {
  if (index_.number() < 0) fail(path_ + "/" + kIndex, last_error());
}

int Dump::open_folder() const {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  const bool is_empty = !error && std::filesystem::is_empty(path_, error);
  if (error) fail(path_, error);
  if (!is_empty) {
    throw Error(Fault::kFile, fmt::format("cannot dump into '{}': it is not empty", path_),
                "name a new folder, or remove the old dump");
  }
  const int folder = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) fail(path_, last_error());
  return folder;
}

int Dump::create(const std::string& name) const {
  const int file =
      openat(folder_.number(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0 && errno != EEXIST) fail(path_ + "/" + name, last_error());
  return file;
}

void Dump::write(const Descriptor& file, const std::string& name, std::string_view bytes) const {
  if (!write_all(file.number(), std::as_bytes(std::span(bytes)))) {
    fail(path_ + "/" + name, last_error());
  }
}

const std::string& Dump::save(const std::string& stem, const om2_value& tensor) {
  const Bytes npy = Bytes::holding(
      format_npy({.type = static_cast<ElementType>(tensor.type),
                  .shape = {tensor.shape, tensor.shape + tensor.rank},
                  .bytes = {.view = {static_cast<const std::byte*>(tensor.data), tensor.bytes}}}));
  std::string& known = files_[{*tensor.name != 0 ? tensor.name : stem, checksum(npy.view)}];
  while (known.empty()) {
    const int64_t use = ++uses_[stem];
    const std::string name = use == 1 ? stem + ".npy" : fmt::format("{}~{}.npy", stem, use);
    const Descriptor file(create(name));
    if (file.number() < 0) continue;
    write(file, name, npy.text());
    known = name;
  }
  return known;
}

void Dump::add(int64_t run, const om2_task_record& record) {
  const std::scoped_lock lock(mutex_);
  const auto dump_all = [&](std::string_view role, std::span<const om2_value> tensors) {
    Json list = Json::array();
    for (const om2_value& tensor : tensors) {
      if (tensor.data == nullptr) continue;
      Json& entry = list.emplace_back(describe(tensor));
      if (statistics_only_) continue;
      const std::string stem = *tensor.name != 0 ? stem_for(tensor.name)
                                                 : fmt::format("task{}.{}{}", record.task, role,
                                                               &tensor - tensors.data());
      entry["file"] = save(stem, tensor);
    }
    return list;
  };
  Json nodes = Json::array();
  for (const om2_node& node : std::span(record.nodes, record.node_count)) {
    nodes.push_back({{"name", node.name}, {"type", node.type}});
  }
  const Json line = {{"run", run},
                     {"task", record.task},
                     {"kind", record.kind},
                     {"nodes", nodes},
                     {"inputs", dump_all("input", {record.inputs, record.input_count})},
                     {"outputs", dump_all("output", {record.outputs, record.output_count})}};
  write(index_, kIndex, line.dump() + '\n');
}

}  // namespace om2::runtime
