#pragma once

#include <cstdint>
#include <functional>

#include "measure/adapter.h"

namespace at {
struct RecordFunction;
}

namespace perfgate {

/// Sees the operators that a step calls.
class OperatorWatcher {
 public:
  enum class Interest : std::uint8_t {
    kWhole,   ///< Call leave() when it returns, and hide the operators that it calls.
    kInside,  ///< Show the operators that it calls instead.
  };

  OperatorWatcher() = default;
  OperatorWatcher(const OperatorWatcher&) = delete;
  OperatorWatcher& operator=(const OperatorWatcher&) = delete;
  virtual ~OperatorWatcher() = default;

  virtual Interest enter(const at::RecordFunction& call) = 0;
  virtual void leave(const at::RecordFunction& call) = 0;
};

/// Runs `step`, and shows the watcher the operators of every thread, but not its own. It is called
/// on the operator's thread, by one thread at a time; other threads' calls may come between an
/// enter() and its leave(). Rethrows what the watcher throws.
void watch_operators(OperatorWatcher& watcher, bool with_values, const std::function<void()>& step);

/// Runs `action`, and tells of each operator and RECORD_USER_SCOPE, on its own thread.
void watch_named_calls(CallListener enter, CallListener leave, const std::function<void()>& action);

}  // namespace perfgate
