#include "archive/zip_writer.h"

#include <minizip/zip.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "archive/format.h"
#include "base/error.h"

namespace om2 {
namespace {

// Linux caches a file in pieces as large as the writes that made it. Whole huge pages are the
// cheapest to map, and spare the TLB when the weights are read.
constexpr size_t kWriteBytes = size_t{2} << 20;

constexpr size_t kLocalHeaderBytes = 30;
constexpr size_t kZip64FieldBytes = 20;
constexpr uint64_t kZip64From = 0xffffffff;
constexpr uLong kFirstDosDate = 0x00210000;  // 1980-01-01.
constexpr uLong kNameIsUtf8 = 1 << 11;

/// The extra field, in the form of Android's zipalign, that aligns what follows `offset`.
std::vector<uint8_t> padding_field(uint64_t offset) {
  std::vector<uint8_t> field = {0x35, 0xd9, 0, 0, format::kAlignment, 0};
  field.resize(field.size() + (0 - offset - field.size()) % format::kAlignment);
  field[2] = static_cast<uint8_t>(field.size() - 4);
  return field;
}

ZipWriter& writer_in(voidpf stream) { return *static_cast<ZipWriter*>(stream); }

}  // namespace

ZipWriter::ZipWriter(const std::string& path) : file_(path) {
  zlib_filefunc64_def io{};
  io.opaque = this;
  io.zopen64_file = [](voidpf self, const void*, int) { return self; };
  io.zwrite_file = [](voidpf, voidpf stream, const void* data, uLong size) -> uLong {
    ZipWriter& self = writer_in(stream);
    try {
      if (!self.failure_) self.write({static_cast<const std::byte*>(data), size});
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    return size;
  };
  io.ztell64_file = [](voidpf, voidpf stream) -> ZPOS64_T { return writer_in(stream).position_; };
  io.zseek64_file = [](voidpf, voidpf stream, ZPOS64_T offset, int origin) -> long {
    if (origin != ZLIB_FILEFUNC_SEEK_SET) return -1;
    writer_in(stream).position_ = offset;
    return 0;
  };
  io.zclose_file = io.zerror_file = [](voidpf, voidpf) { return 0; };
  zip_ = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &io);
  check(zip_ != nullptr ? ZIP_OK : ZIP_INTERNALERROR);
}

ZipWriter::~ZipWriter() {
  if (zip_ != nullptr) zipClose(zip_, nullptr);
}

void ZipWriter::add(const std::string& name, std::span<const std::byte> data) {
  const bool zip64 = data.size() >= kZip64From;
  const std::vector<uint8_t> padding =
      padding_field(position_ + kLocalHeaderBytes + name.size() + (zip64 ? kZip64FieldBytes : 0));
  const zip_fileinfo info{.dosDate = kFirstDosDate};
  check(zipOpenNewFileInZip4_64(zip_, name.c_str(), &info, padding.data(),
                                static_cast<uInt>(padding.size()), nullptr, 0, nullptr,
                                /*method=*/0, /*level=*/0, 0, 0, 0, 0, nullptr, 0, 0, kNameIsUtf8,
                                zip64 ? 1 : 0));
  require_invariant(position_ % format::kAlignment == 0, "an archive entry is not aligned");
  while (!data.empty()) {
    const size_t size = std::min(data.size(), kWriteBytes);
    check(zipWriteInFileInZip(zip_, data.data(), static_cast<unsigned>(size)));
    data = data.subspan(size);
  }
  check(zipCloseFileInZip(zip_));
}

int64_t ZipWriter::finish() {
  check(zipClose(std::exchange(zip_, nullptr), nullptr));
  write_through(tail_, flushed_);
  file_.commit();
  return static_cast<int64_t>(flushed_ + tail_.size());
}

void ZipWriter::check(int minizip_status) const {
  if (failure_) std::rethrow_exception(failure_);
  require_invariant(minizip_status == ZIP_OK, "minizip failed");
}

void ZipWriter::write(std::span<const std::byte> bytes) {
  if (position_ < flushed_) {  // minizip goes back to complete an entry's header.
    const size_t size = std::min<uint64_t>(bytes.size(), flushed_ - position_);
    write_through(bytes.first(size), position_);
    position_ += size;
    bytes = bytes.subspan(size);
  }
  if (bytes.empty()) return;
  const size_t at = position_ - flushed_;
  tail_.resize(std::max(tail_.size(), at + bytes.size()));
  std::memcpy(&tail_[at], bytes.data(), bytes.size());
  position_ += bytes.size();

  const size_t whole = tail_.size() / kWriteBytes * kWriteBytes;
  write_through(std::span(tail_).first(whole), flushed_);
  tail_.erase(tail_.begin(), tail_.begin() + static_cast<ptrdiff_t>(whole));
  flushed_ += whole;
}

void ZipWriter::write_through(std::span<const std::byte> bytes, uint64_t offset) {
  if (bytes.empty()) return;
  if (lseek(file_.descriptor(), static_cast<off_t>(offset), SEEK_SET) < 0) file_.fail();
  file_.write(bytes);
}

}  // namespace om2
