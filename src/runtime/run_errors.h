#pragma once

#include <cstdint>
#include <span>

#include "runtime/program.h"

// Errors that the archive's debug information explains.
namespace om2::runtime {

/// `failure` is one of OM2_KERNEL_*.
[[noreturn]] void throw_task_failed(const Program& program, uint32_t task, int32_t failure);

[[noreturn]] void throw_check_failed(const Program& program, uint32_t check,
                                     std::span<const int64_t> values);

}  // namespace om2::runtime
