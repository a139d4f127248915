// What every function of the C API does: check its arguments, and turn exceptions into statuses.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "om2/om2.h"

namespace om2::runtime {

/// Makes the exception in flight this thread's last error.
om2_status record_current_exception() noexcept;

template <class Work>
om2_status status_after(const Work& work) noexcept {
  try {
    work();
    return OM2_OK;
  } catch (...) {
    return record_current_exception();
  }
}

/// Throws Fault::kArgument if the argument is null.
void require(const void* pointer, std::string_view name);

/// Gives the caller the object that `make` returns, or null if it throws.
template <class Object, class Make>
om2_status hand_over(Object** place, std::string_view name, const Make& make) {
  return status_after([&] {
    require(static_cast<const void*>(place), name);
    *place = nullptr;
    *place = make().release();
  });
}

/// Copies a struct that begins with its struct_size into `own`, whichever version of the header the
/// caller was compiled with. Fields that the caller lacks are left alone.
void read_sized(const void* given, std::span<std::byte> own);
/// The other way: fills as much of the caller's struct as both sides know, and zeroes the rest.
void write_sized(std::span<const std::byte> own, void* given);

void check_threads(int32_t threads);

template <class Options>
Options read_options(const Options* given) {
  Options options{};
  if (given != nullptr) read_sized(given, std::as_writable_bytes(std::span(&options, 1)));
  if constexpr (requires { options.threads; }) check_threads(options.threads);
  return options;
}

template <class Report>
void write_report(const Report& report, Report* given) {
  write_sized(std::as_bytes(std::span(&report, 1)), given);
}

inline std::span<const om2_value> read_inputs(const om2_value* inputs, size_t count) {
  if (count > 0) require(inputs, "inputs");
  return {inputs, count};
}

}  // namespace om2::runtime
