#pragma once

#include <cstdint>
#include <functional>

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

/// Runs `step`, and shows the watcher the operators of this thread and of the threads that inherit
/// its state, such as autograd's. From enter() to leave() no other thread is shown, and the
/// watcher's own operators never are. Rethrows what the watcher throws.
void watch_operators(OperatorWatcher& watcher, bool with_values, const std::function<void()>& step);

}  // namespace perfgate
