// The functions of om2.h: argument checks, and exceptions turned into statuses.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/error.h"
#include "base/status.h"
#include "om2/om2.h"
#include "runtime/memory.h"
#include "runtime/model.h"

struct om2_model : om2::runtime::Model {
  using Model::Model;
};
struct om2_result : om2::runtime::Result {};

namespace om2::runtime {
namespace {

// Options that a later header has added are read this far, to see that they are unset.
constexpr size_t kMaxOptionsBytes = 4096;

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

template <class Work>
om2_status status_after(const Work& work) noexcept {
  try {
    work();
    return OM2_OK;
  } catch (...) {
    return record_current_exception();
  }
}

void require(const void* pointer, std::string_view name) {
  if (pointer != nullptr) return;
  throw Error(Fault::kArgument, fmt::format("the argument `{}` is null", name),
              "pass a valid pointer");
}

/// The caller's options, whichever version of the header they were compiled with.
template <class Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  const size_t size = given->struct_size;
  if (size < offsetof(Options, threads) + sizeof options.threads || size > kMaxOptionsBytes) {
    throw Error(Fault::kArgument, fmt::format("the options' struct_size is {}", size),
                "set it to the sizeof the struct");
  }
  const auto* bytes = reinterpret_cast<const uint8_t*>(given);
  const size_t known = std::min(size, sizeof options);
  if (std::any_of(bytes + known, bytes + size, [](uint8_t byte) { return byte != 0; })) {
    throw Error(Fault::kVersion, "an option is set that om2 " OM2_VERSION " does not have",
                "use the libom2 that matches your om2.h");
  }
  std::memcpy(&options, given, known);
  if (options.threads < 0) {
    throw Error(Fault::kArgument, fmt::format("{} threads were asked for", options.threads),
                "give a positive number, or 0 for the default");
  }
  return options;
}

std::span<const om2_value> read_inputs(const om2_value* inputs, size_t count) {
  if (count > 0) require(inputs, "inputs");
  return {inputs, count};
}

Bytes aligned_copy(const void* data, size_t size) {
  const auto copy = std::make_shared<Memory>(Memory::lasting(static_cast<int64_t>(size)));
  std::copy_n(static_cast<const std::byte*>(data), size, copy->data());
  return {{copy->data(), size}, copy};
}

/// Gives the caller the object that `make` returns, or null if it throws.
template <class Object, class Make>
om2_status hand_over(Object** place, std::string_view name, const Make& make) {
  return status_after([&] {
    require(static_cast<const void*>(place), name);
    *place = nullptr;
    *place = make().release();
  });
}

}  // namespace
}  // namespace om2::runtime

using namespace om2;
using namespace om2::runtime;

const char* om2_version() { return OM2_VERSION; }

const char* om2_error_cause() { return last_error.cause; }

const char* om2_error_remedy() { return last_error.remedy; }

const char* om2_type_name(om2_type type) {
  const std::optional<ElementType> known = element_type_numbered(type);
  return known ? name_of(*known).data() : nullptr;  // A view of a whole literal.
}

int32_t om2_type_bits(om2_type type) {
  const std::optional<ElementType> known = element_type_numbered(type);
  return known ? bits_of(*known) : 0;
}

om2_status om2_load_file(const char* path, const om2_load_options* options, om2_model** model) {
  return hand_over(model, "model", [&] {
    require(path, "path");
    return std::make_unique<om2_model>(ArchiveReader(path), read_options(options));
  });
}

om2_status om2_load_buffer(const void* data, size_t bytes, const om2_load_options* options,
                           om2_model** model) {
  return hand_over(model, "model", [&] {
    if (bytes > 0) require(data, "data");
    return std::make_unique<om2_model>(ArchiveReader(aligned_copy(data, bytes), "<buffer>"),
                                       read_options(options));
  });
}

void om2_model_free(om2_model* model) { delete model; }

const om2_description* om2_model_describe(const om2_model* model) {
  return model != nullptr ? &model->interface().description() : nullptr;
}

om2_status om2_run(const om2_model* model, const om2_value* inputs, size_t input_count,
                   const om2_run_options* options, om2_result** result) {
  const auto run = [&](om2_result* into) {
    require(model, "model");
    model->run(read_inputs(inputs, input_count), read_options(options), into);
  };
  if (result == nullptr) return status_after([&] { run(nullptr); });
  return hand_over(result, "result", [&] {
    auto made = std::make_unique<om2_result>();
    run(made.get());
    return made;
  });
}

om2_status om2_output_shapes(const om2_model* model, const om2_value* inputs, size_t input_count,
                             om2_result** result) {
  return hand_over(result, "result", [&] {
    require(model, "model");
    auto made = std::make_unique<om2_result>();
    model->output_shapes(read_inputs(inputs, input_count), *made);
    return made;
  });
}

const om2_value* om2_result_outputs(const om2_result* result, size_t* count) {
  if (count != nullptr) *count = result != nullptr ? result->outputs.size() : 0;
  return result != nullptr ? result->outputs.data() : nullptr;
}

void om2_result_free(om2_result* result) { delete result; }
