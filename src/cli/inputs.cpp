#include "cli/inputs.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "cli/npy.h"
#include "cli/npz.h"
#include "om2/om2.hpp"

namespace om2::cli {
namespace {

/// The input that a tensor of this name belongs to, if any.
const om2_port* port_of(std::string_view name, Ports ports) {
  const std::string_view sequence = name.substr(0, name.rfind('/'));
  for (const om2_port* port : ports) {
    if (port->name == (port->kind == OM2_SEQUENCE ? sequence : name)) return port;
  }
  return nullptr;
}

/// Where the '=' between name and file is, or npos. Either may hold more of them.
size_t end_of_name(const std::string& flag, Ports ports) {
  for (size_t end = flag.size(); end-- > 0;) {
    if (flag[end] == '=' && port_of(flag.substr(0, end), ports) != nullptr) return end;
  }
  return access(flag.c_str(), F_OK) == 0 ? std::string::npos : flag.find('=');
}

NamedTensor parse_input(const std::string& name, const Bytes& npy, const std::string& path,
                        Ports ports) {
  std::optional<ElementType> expected;
  if (const om2_port* port = port_of(name, ports)) expected = element_type_numbered(port->type);
  return {name, parse_npy(npy, fmt::format("input '{}' in '{}'", name, path), expected)};
}

std::string only_input(Ports ports, const std::string& path) {
  if (ports.size() == 1) return ports[0]->name;
  throw Error(
      Fault::kArgument,
      fmt::format("'{}' is given without a name, and the model has {} inputs", path, ports.size()),
      "write --input NAME=FILE; 'om2 inspect' lists the names");
}

/// The entry called `name`, or else the only one.
const NpzEntry& entry_for(const std::string& name, const std::vector<NpzEntry>& entries,
                          const std::string& path) {
  const auto entry = std::ranges::find(entries, name, &NpzEntry::name);
  if (entry != entries.end()) return *entry;
  if (entries.size() == 1) return entries[0];
  throw Error(
      Fault::kArgument,
      fmt::format("none of the {} arrays in '{}' is called '{}'", entries.size(), path, name),
      "save that input alone, or under its name");
}

}  // namespace

std::string file_of_input(const std::string& flag, Ports ports) {
  return flag.substr(end_of_name(flag, ports) + 1);
}

std::vector<NamedTensor> read_inputs(std::span<const std::string> flags, Ports ports) {
  std::vector<NamedTensor> tensors;
  for (const std::string& flag : flags) {
    const std::string path = file_of_input(flag, ports);
    const Bytes file = map_file(path);
    const bool named = path != flag;
    if (!named && is_npz(file)) {
      for (const auto& [name, npy] : read_npz(path)) {
        tensors.push_back(parse_input(name, npy, path, ports));
      }
      continue;
    }
    const std::string name =
        named ? flag.substr(0, end_of_name(flag, ports)) : only_input(ports, path);
    const Bytes npy = is_npz(file) ? entry_for(name, read_npz(path), path).npy : file;
    tensors.push_back(parse_input(name, npy, path, ports));
  }
  return tensors;
}

InputValues::InputValues(std::span<const NamedTensor> tensors, Ports ports) {
  // What belongs to no input stays in the list, for the runtime to refuse by name.
  for (const auto& [name, data] : tensors) {
    values_.push_back(
        input_tensor(name.c_str(), static_cast<om2_type>(data.type), data.shape, data.bytes.view));
  }
  for (const om2_port* port : ports) {
    if (port->kind != OM2_SEQUENCE) continue;
    std::vector<om2_value>& elements = sequences_.emplace_back();
    while (true) {
      const auto next =
          std::ranges::find(values_, element_name(port->name, elements.size()), &om2_value::name);
      if (next == values_.end()) break;
      elements.push_back(*next);
      values_.erase(next);
    }
    if (elements.empty() && port->optional != 0) continue;
    values_.push_back({.name = port->name,
                       .kind = OM2_SEQUENCE,
                       .length = elements.size(),
                       .elements = elements.data()});
  }
}

}  // namespace om2::cli
