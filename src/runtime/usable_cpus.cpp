#include "runtime/usable_cpus.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>

namespace om2::runtime {
namespace {

constexpr int kMaxCpus = 8192;  // Linux's own limit.

using CpuMask = std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE>;

bool read_process_affinity(CpuMask& mask) {
  return sched_getaffinity(getpid(), sizeof mask, mask.data()) == 0;
}

/// No limit is written "max" or -1.
std::optional<int> quota_in(const std::string& folder, bool unified) {
  int64_t quota = 0;
  int64_t period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    if (quota > 0) std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kMaxCpus));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& membership_file, const std::string& mount) {
  std::optional<int> tightest;
  std::ifstream membership(membership_file);
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(membership, number, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = unified ? mount : mount + "/cpu";
    // A container may see its own cgroup at the root, under none of the longer paths.
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      if (const auto quota = quota_in(root + path, unified)) {
        tightest = std::min(*quota, tightest.value_or(kMaxCpus));
      }
    }
  }
  return tightest;
}

int usable_cpus() {
  CpuMask mask{};
  const int allowed = read_process_affinity(mask) ? CPU_COUNT_S(sizeof mask, mask.data()) : 1;
  return std::min(allowed,
                  cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed));
}

void adopt_process_affinity() {
  CpuMask mask{};
  if (read_process_affinity(mask)) sched_setaffinity(0, sizeof mask, mask.data());
}

}  // namespace om2::runtime
