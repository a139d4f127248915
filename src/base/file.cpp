#include "base/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "base/error.h"

namespace om2 {
namespace {

[[noreturn]] void fail_reading(const std::string& path, int error) {
  throw Error(Fault::kFile,
              fmt::format("cannot read '{}': {}", path, std::generic_category().message(error)),
              "check the path, and that it names a file that you may read");
}

}  // namespace

Bytes map_file(const std::string& path) {
  // O_NONBLOCK: opening a pipe by mistake must not hang.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_reading(path, errno);
  struct stat status {};
  int error = fstat(descriptor, &status) == 0 ? 0 : errno;
  if (error == 0 && !S_ISREG(status.st_mode)) error = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
  const auto size = static_cast<size_t>(status.st_size);
  void* address = nullptr;
  if (error == 0 && size > 0) {
    address = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (address == MAP_FAILED) error = errno;
  }
  close(descriptor);
  if (error != 0) fail_reading(path, error);
  if (size == 0) return {};
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapped) { munmap(mapped, size); })};
}

bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
  return true;
}

PendingFile::PendingFile(std::string path)
    : path_(std::move(path)),
      temporary_(fmt::format("{}.{:08x}.partial", path_, std::random_device()())) {
  struct stat status {};
  // The rename would put a plain file in the place of a device or a pipe.
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error(Fault::kFile, fmt::format("cannot write '{}': it is not a plain file", path_),
                "name a file, not a folder, a device or a pipe");
  }
  descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail();
}

PendingFile::~PendingFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void PendingFile::write(std::span<const std::byte> bytes) {
  if (!write_all(descriptor_, bytes)) fail();
}

void PendingFile::commit() {
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
  temporary_.clear();
}

void PendingFile::fail() const {
  throw Error(Fault::kFile,
              fmt::format("cannot write '{}': {}", path_, std::generic_category().message(errno)),
              "check that the folder exists, may be written to and has room");
}

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  PendingFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace om2
