#include "cuda/back_end.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace om2 {
namespace {

std::string in_library_folder(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib" / name;
}

void* load_library() {
  const char* named = std::getenv("OM2_CUDA_LIBRARY");
  const std::string path = named != nullptr ? named : in_library_folder("libom2_cuda_emulator.so");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return library;
}

}  // namespace

void* back_end_function(const char* name) {
  static void* const library = load_library();
  return dlsym(library, name);
}

const BackEnd& back_end() {
  return *reinterpret_cast<const BackEnd* (*)()>(back_end_function(kBackEndEntry))();
}

bool is_emulated() { return back_end_function("om2_emulated_replays") != nullptr; }

std::string sample_image(const std::string& form) {
  const std::string kind = is_emulated() ? "emulator." : "gpu.";
  const std::string path = in_library_folder("sample_kernels." + kind + form);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace om2
