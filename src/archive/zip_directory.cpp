// Offsets are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "archive/zip_directory.h"

#include <cstdint>
#include <cstring>

#include "archive/damage.h"

namespace om2 {
namespace {

using View = std::span<const std::byte>;

constexpr uint32_t kLocalSignature = 0x04034b50;
constexpr uint32_t kCentralSignature = 0x02014b50;
constexpr uint32_t kEndSignature = 0x06054b50;
constexpr uint32_t kEnd64Signature = 0x06064b50;
constexpr uint32_t kLocatorSignature = 0x07064b50;
constexpr uint16_t kZip64Field = 1;
constexpr uint32_t kSeeZip64Field = 0xffffffff;

constexpr size_t kLocalBytes = 30;
constexpr size_t kCentralBytes = 46;
constexpr size_t kEndBytes = 22;
constexpr size_t kLocatorBytes = 20;
constexpr size_t kMaxCommentBytes = 0xffff;

View part(View view, uint64_t offset, uint64_t size) {
  if (offset > view.size() || size > view.size() - offset) {
    throw_damaged("its ZIP directory points outside the file");
  }
  return view.subspan(offset, size);
}

template <class T>
T read(View view, uint64_t offset) {
  T value;
  std::memcpy(&value, part(view, offset, sizeof value).data(), sizeof value);
  return value;
}

void expect_signature(View view, uint64_t offset, uint32_t signature) {
  if (read<uint32_t>(view, offset) != signature) throw_damaged("its ZIP directory is not valid");
}

size_t find_end_record(View file) {
  for (size_t comment = 0; comment <= kMaxCommentBytes; ++comment) {
    if (kEndBytes + comment > file.size()) break;
    const size_t at = file.size() - kEndBytes - comment;
    if (read<uint32_t>(file, at) == kEndSignature && read<uint16_t>(file, at + 20) == comment) {
      return at;
    }
  }
  throw_damaged("its end is missing, as in a truncated copy");
}

View find_directory(View file) {
  const size_t end = find_end_record(file);
  if (end >= kLocatorBytes && read<uint32_t>(file, end - kLocatorBytes) == kLocatorSignature) {
    const auto end64 = read<uint64_t>(file, end - kLocatorBytes + 8);
    expect_signature(file, end64, kEnd64Signature);
    return part(file, read<uint64_t>(file, end64 + 48), read<uint64_t>(file, end64 + 40));
  }
  return part(file, read<uint32_t>(file, end + 16), read<uint32_t>(file, end + 12));
}

View find_zip64_field(View extra) {
  for (size_t at = 0; at + 4 <= extra.size();) {
    const View field = part(extra, at + 4, read<uint16_t>(extra, at + 2));
    if (read<uint16_t>(extra, at) == kZip64Field) return field;
    at += 4 + field.size();
  }
  return {};
}

/// The full value of a 32-bit field. Those that overflow follow each other in `wide`.
uint64_t widen(uint32_t narrow, View& wide) {
  if (narrow != kSeeZip64Field) return narrow;
  const auto value = read<uint64_t>(wide, 0);
  wide = wide.subspan(sizeof value);
  return value;
}

}  // namespace

std::vector<ZipEntry> read_zip_directory(View file) {
  std::vector<ZipEntry> entries;
  const std::byte* used_to = file.data();
  const View directory = find_directory(file);
  for (size_t at = 0; at < directory.size();) {
    expect_signature(directory, at, kCentralSignature);
    const View name = part(directory, at + kCentralBytes, read<uint16_t>(directory, at + 28));
    const View extra =
        part(directory, at + kCentralBytes + name.size(), read<uint16_t>(directory, at + 30));
    View wide = find_zip64_field(extra);
    widen(read<uint32_t>(directory, at + 24), wide);  // The uncompressed size.
    const uint64_t size = widen(read<uint32_t>(directory, at + 20), wide);
    const uint64_t local = widen(read<uint32_t>(directory, at + 42), wide);

    expect_signature(file, local, kLocalSignature);
    const uint64_t start =
        local + kLocalBytes + read<uint16_t>(file, local + 26) + read<uint16_t>(file, local + 28);
    const View data = part(file, start, size);
    if (data.data() < used_to) throw_damaged("its entries overlap or are out of order");
    used_to = data.data() + data.size();

    entries.push_back({.name = {reinterpret_cast<const char*>(name.data()), name.size()},
                       .data = data,
                       .compressed = read<uint16_t>(directory, at + 10) != 0});
    at += kCentralBytes + name.size() + extra.size() + read<uint16_t>(directory, at + 32);
  }
  return entries;
}

}  // namespace om2
