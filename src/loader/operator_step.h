#pragma once

#include <atomic>
#include <exception>
#include <string>
#include <string_view>

#include "base/error.h"

namespace om2 {

/// One step of a custom operator while it runs. No exception may pass through the operator's code
/// in either direction, so this keeps the first failure, from any thread, until the step has ended.
class OperatorStep {
 public:
  /// `name` is the step's, and `fault` that of the operator's own failures.
  OperatorStep(const char* name, Fault fault) : name_(name), fault_(fault) {}

  /// Runs the step, which returns its status. Throws what failed, and is then fit for another.
  template <class Step>
  void run_step(const Step& step) {
    enter([&] {
      if (const int status = step(); status != 0) fail_with_status(status);
    });
    if (failed()) rethrow();
  }

  /// Runs code of the operator's.
  template <class Work>
  void enter(const Work& work) noexcept {
    try {
      work();
    } catch (const std::exception& error) {
      give_up(error.what());
    } catch (...) {
      give_up("it threw an exception");
    }
  }

  /// Runs a service for the operator. After any failure it only gives a zero.
  template <class Work>
  auto serve(const Work& work) noexcept -> decltype(work()) {
    try {
      if (!failed()) return work();
    } catch (...) {
      keep(std::current_exception());
    }
    return decltype(work())();
  }

  /// The operator gives up. Returns nonzero.
  int give_up(const char* cause) noexcept;
  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  /// For a service: the operator has broken the interface's rules.
  [[noreturn]] void throw_misuse(std::string_view what) const;

 private:
  void fail_with_status(int status);
  void keep(std::exception_ptr failure) noexcept;
  [[noreturn]] void rethrow();

  const char* name_;
  Fault fault_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

/// The base of a class that provides a step's struct of C services, and runs the step.
template <class Provider, class Services>
class StepProvider : public Services, protected OperatorStep {
  friend Provider;

  StepProvider(const char* name, Fault fault)
      : Services{.struct_size = sizeof(Services)}, OperatorStep(name, fault) {
    Services::fail = [](Services* self, const char* cause) {
      return static_cast<StepProvider*>(self)->give_up(cause);
    };
  }

  /// A member function of the provider, as a service.
  template <auto kMember, class... Arguments>
  static auto service(Services* self, Arguments... arguments) {
    return static_cast<StepProvider*>(self)->serve(
        [&] { return (static_cast<Provider*>(self)->*kMember)(arguments...); });
  }
};

/// The operator's text, which may be null.
inline std::string_view cause_in(const char* text) {
  return text != nullptr ? text : "no reason given";
}

/// What to do when an operator refuses its node or its inputs.
constexpr const char* kOperatorRemedy =
    "give the node what its operator takes, or mend the operator and compile the model again";

}  // namespace om2
