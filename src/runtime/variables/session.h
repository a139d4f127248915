#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>

#include "archive/safetensors.h"
#include "runtime/variables/table.h"
#include "runtime/waiting.h"

namespace om2::runtime {

using NamedValues = std::map<std::string, ValueHandle>;

/// The operations of om2/session.h. Each is safe on any thread, and changes all or nothing.
class Session {
 public:
  /// A variable, or all of them.
  using Choice = std::optional<std::string_view>;

  void attach(const Declarations& model);
  /// Values that no later change disturbs.
  NamedValues values(Choice name);
  /// The same, but only their types and shapes may be read.
  NamedValues outline();
  void set(const NamedTensors& tensors);
  void copy(std::string_view target, std::string_view source);
  void reset(Choice name);
  void truncate(Choice name, int64_t length);
  void save(const std::string& path);
  void restore(const std::string& path);
  /// For a session that is new.
  void start_as(Session& original);
  void bind(std::string_view name, std::span<std::byte> memory);
  void use_arena(std::span<std::byte> arena);

  SessionCounters& counters() { return counters_; }

  /// Whoever holds the lock may use the table. A thread that has it already gets an Error.
  void lock();
  void unlock();
  VariableTable& table() { return table_; }

 private:
  Variable& settable(std::string_view name);
  /// Its value, which is made if this is its first use.
  ValueHandle value_of(Variable& variable);

  ForkAwareMutex mutex_;
  std::atomic<std::thread::id> holder_;
  VariableTable table_;
  SessionCounters counters_;
  const Converter converter_{counters_};
};

}  // namespace om2::runtime

/// The type by which run options name a session.
struct om2_session : om2::runtime::Session {
  std::atomic<int64_t> references = 1;
  std::optional<std::string> name;
};
