#include "runtime/api/boundary.h"

#include <fmt/core.h>

#include <algorithm>
#include <new>

#include "base/error.h"
#include "base/status.h"

namespace om2::runtime {
namespace {

constexpr size_t kLeastStructBytes = 8;
// Fields that a later header has added are read this far, to see that they are unset.
constexpr size_t kMostStructBytes = 4096;

struct LastError {
  std::string cause_text, remedy_text;
  const char* cause = "";
  const char* remedy = "";
};

thread_local LastError last_error;

om2_status record(const Error& error) {
  last_error.cause_text = error.cause();
  last_error.remedy_text = error.remedy();
  last_error.cause = last_error.cause_text.c_str();
  last_error.remedy = last_error.remedy_text.c_str();
  return status_of(error.fault());
}

size_t declared_size(const void* given) {
  const size_t size = *static_cast<const uint32_t*>(given);
  if (size < kLeastStructBytes || size > kMostStructBytes) {
    throw Error(Fault::kArgument, fmt::format("a struct_size is {}", size),
                "set it to the sizeof the struct");
  }
  return size;
}

}  // namespace

om2_status record_current_exception() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return record(error);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::length_error&) {
      throw;
    } catch (const std::exception& other) {
      throw_internal(other.what());
    } catch (...) {
      throw_internal("an unknown exception");
    }
  } catch (const Error&) {
    return record_current_exception();
  } catch (...) {
    last_error.cause = "out of memory";
    last_error.remedy = "free some memory, or use smaller inputs";
    return OM2_ERROR_MEMORY;
  }
}

void require(const void* pointer, std::string_view name) {
  if (pointer != nullptr) return;
  throw Error(Fault::kArgument, fmt::format("the argument `{}` is null", name),
              "pass a valid pointer");
}

void read_sized(const void* given, std::span<std::byte> own) {
  const std::span bytes(static_cast<const std::byte*>(given), declared_size(given));
  const size_t known = std::min(bytes.size(), own.size());
  if (std::ranges::any_of(bytes.subspan(known), [](auto byte) { return byte != std::byte{}; })) {
    throw Error(Fault::kVersion, "an option is set that om2 " OM2_VERSION " does not have",
                "use the libom2 that matches your om2.h");
  }
  std::ranges::copy(bytes.first(known), own.begin());
}

void write_sized(std::span<const std::byte> own, void* given) {
  const std::span bytes(static_cast<std::byte*>(given), declared_size(given));
  for (size_t i = sizeof(uint32_t); i < bytes.size(); ++i) {
    bytes[i] = i < own.size() ? own[i] : std::byte{};
  }
}

void check_threads(int32_t threads) {
  if (threads >= 0) return;
  throw Error(Fault::kArgument, fmt::format("{} threads were asked for", threads),
              "give a positive number, or 0 for the default");
}

}  // namespace om2::runtime

const char* om2_error_cause() { return om2::runtime::last_error.cause; }

const char* om2_error_remedy() { return om2::runtime::last_error.remedy; }
