#include "libtorch/operator_watch.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <exception>
#include <mutex>

namespace perfgate {
namespace {

// RecordFunction takes plain function pointers, so the state is global.
struct Watch {
  std::mutex mutex;
  OperatorWatcher* watcher = nullptr;
  bool busy = false;  ///< Between a watcher's enter() and leave().
  std::exception_ptr failure;
};

/// Marks the call whose end the watcher waits for.
struct Watched : at::ObserverContext {};

Watch& watch() {
  static Watch state;
  return state;
}

/// LibTorch would log an exception from a callback, and carry on.
void call_watcher(const auto& action) {
  const at::DisableRecordFunctionGuard unobserved;
  try {
    action();
  } catch (...) {
    watch().failure = std::current_exception();
  }
}

std::unique_ptr<at::ObserverContext> on_enter(const at::RecordFunction& call) {
  Watch& state = watch();
  const std::scoped_lock lock(state.mutex);
  if (state.busy || state.watcher == nullptr) {
    return nullptr;
  }
  call_watcher(
      [&] { state.busy = state.watcher->enter(call) == OperatorWatcher::Interest::kWhole; });
  return state.busy ? std::make_unique<Watched>() : nullptr;
}

void on_leave(const at::RecordFunction& call, at::ObserverContext* context) {
  Watch& state = watch();
  const std::scoped_lock lock(state.mutex);
  if (context != nullptr && state.watcher != nullptr) {
    state.busy = false;
    call_watcher([&] { state.watcher->leave(call); });
  }
}

void set_watcher(OperatorWatcher* watcher) {
  const std::scoped_lock lock(watch().mutex);
  watch().watcher = watcher;
  watch().busy = false;
}

}  // namespace

void watch_operators(OperatorWatcher& watcher, bool with_values,
                     const std::function<void()>& step) {
  watch().failure = nullptr;
  {
    set_watcher(&watcher);
    const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(on_enter, on_leave)
                                                       .needsInputs(with_values)
                                                       .needsOutputs(with_values)
                                                       .scopes({at::RecordScope::FUNCTION}));
    const auto remove = c10::make_scope_exit([&] {
      at::removeCallback(handle);
      set_watcher(nullptr);
    });
    step();
  }
  if (watch().failure) {
    std::rethrow_exception(watch().failure);
  }
}

}  // namespace perfgate
