#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace om2 {

/// A shared library, loaded from memory. It holds no file descriptor.
class Library {
 public:
  /// Throws Fault::kFile when the system forbids it, and kArchive when the image will not load.
  explicit Library(std::span<const std::byte> image);

  /// Throws Fault::kArchive when there is no such function.
  template <class FunctionPointer>
  FunctionPointer function(const std::string& name) const {
    return reinterpret_cast<FunctionPointer>(symbol(name));
  }

 private:
  struct Close {
    void operator()(void* handle) const;
  };

  void* symbol(const std::string& name) const;

  std::unique_ptr<void, Close> handle_;
};

}  // namespace om2
