#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace om2 {

/// The model compiles only once it is told more: the shapes of inputs that have no declared rank
/// (CompileOptions::shapes), or the values of inputs that decide a rank or an axis (constants).
class NeedsSpecialisation : public Error {
 public:
  NeedsSpecialisation(const Error& error, std::vector<std::string> shapes,
                      std::vector<std::string> values)
      : Error(error), shapes(std::move(shapes)), values(std::move(values)) {}

  std::vector<std::string> shapes;
  std::vector<std::string> values;
};

}  // namespace om2
