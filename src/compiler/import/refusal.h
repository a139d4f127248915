#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace om2 {

inline Error invalid_model(const std::string& cause) {
  return {Fault::kModel, cause, "export the model again; onnx.checker.check_model may say more"};
}

/// Runs `work`, and puts "kind 'name': " before the cause of an error from it.
auto naming(std::string_view kind, const std::string& name, auto work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.within(std::string(kind) + " '" + name + "'");
  }
}

}  // namespace om2
