#include "loader/library.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "archive/damage.h"
#include "base/error.h"

namespace om2 {
namespace {

[[noreturn]] void throw_system_refused() {
  throw Error(Fault::kFile,
              "cannot load its code from memory: " + std::generic_category().message(errno),
              "allow memfd_create, mount /proc, and check the limits on open files and memory");
}

class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("om2", MFD_CLOEXEC)) {
    if (descriptor_ < 0) throw_system_refused();
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  void write(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) throw_system_refused();
      if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
    }
  }

  /// Given the name of a loaded library, dlopen returns that library, and descriptor numbers come
  /// round again. So the path spells out the inode number, which no other loaded library has, in
  /// steps that lead nowhere: "./" for a one and "/" for a zero.
  std::string unique_path() const {
    std::string path = "/proc/self/fd/";
    struct stat status {};
    if (stat((path + std::to_string(descriptor_)).c_str(), &status) != 0) throw_system_refused();
    for (ino_t bits = status.st_ino; bits != 0; bits /= 2) path += bits % 2 == 1 ? "./" : "/";
    return path + std::to_string(descriptor_);
  }

 private:
  int descriptor_;
};

}  // namespace

Library::Library(std::span<const std::byte> image) {
  const MemoryFile file;
  file.write(image);
  handle_.reset(dlopen(file.unique_path().c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) {
    throw Error(Fault::kArchive, fmt::format("cannot load its code: {}", dlerror()),
                "compile the model again, on a system no newer than this one");
  }
}

void* Library::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) throw_damaged(fmt::format("its code lacks '{}'", name));
  return address;
}

void Library::Close::operator()(void* handle) const { dlclose(handle); }

}  // namespace om2
