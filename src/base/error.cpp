#include "base/error.h"

namespace om2 {

constexpr std::string_view kRemedyMark = "\n  fix: ";

Error::Error(Fault fault, const std::string& cause, const std::string& remedy)
    : std::runtime_error(cause + std::string(kRemedyMark) + remedy),
      fault_(fault),
      cause_size_(cause.size()) {}

std::string Error::cause() const { return {what(), cause_size_}; }

std::string Error::remedy() const { return what() + cause_size_ + kRemedyMark.size(); }

Error Error::within(std::string_view place) const {
  return {fault_, std::string(place) + ": " + cause(), remedy()};
}

void throw_internal(std::string_view what) {
  throw Error(Fault::kInternal, "internal error: " + std::string(what),
              "this is a bug in om2; please report it with the model");
}

}  // namespace om2
