#pragma once

#include <optional>
#include <string>

namespace om2::runtime {

/// The CPUs that this process can keep busy: its affinity mask, capped by its cgroup's quota.
int usable_cpus();

/// The tightest quota, in CPUs rounded up, of the cgroups (version 1 or 2) that `membership_file`
/// names and of their parents, in the hierarchy at `mount`.
std::optional<int> cgroup_cpu_quota(const std::string& membership_file, const std::string& mount);

/// Lets the calling thread run wherever the process may, though its creator was pinned.
void adopt_process_affinity();

}  // namespace om2::runtime
