// What a process holds, for tests that it gives everything back.
#pragma once

#include <dirent.h>
#include <link.h>

#include <fstream>
#include <string>

namespace om2::test {

inline int loaded_libraries() {
  int count = 0;
  dl_iterate_phdr([](dl_phdr_info*, size_t, void* n) { return ++*static_cast<int*>(n) * 0; },
                  &count);
  return count;
}

inline int open_descriptors() {
  DIR* folder = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(folder) != nullptr) ++count;
  closedir(folder);
  return count;
}

/// Those whose line in /proc/self/maps has this text.
inline int mappings_with(const std::string& text) {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find(text) != std::string::npos ? 1 : 0;
  return count;
}

}  // namespace om2::test
