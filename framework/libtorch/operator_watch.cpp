#include "libtorch/operator_watch.h"

#include <ATen/Parallel.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <atomic>
#include <exception>
#include <mutex>

namespace perfgate {
namespace {

// RecordFunction takes plain function pointers, so the state is global.
struct Watch {
  std::mutex mutex;
  OperatorWatcher* watcher = nullptr;
  std::int64_t serial = 0;  ///< A thread may end a call during a later watch than it began it in.
  std::exception_ptr failure;
  /// The threads that are in a watched call, and may have handed part of it to a parallel region.
  std::atomic<int> forking = 0;
};

Watch& watch() {
  static Watch state;
  return state;
}

thread_local bool in_watched_call = false;

/// Lasts as long as a watched call, and hides the operators inside it.
struct Watched : at::ObserverContext {
  Watched() {
    in_watched_call = true;
    watch().forking += forks;
  }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;
  ~Watched() override {
    in_watched_call = false;
    watch().forking -= forks;
  }

  int forks = at::in_parallel_region() ? 0 : 1;  ///< Regions do not nest.
  std::int64_t serial = 0;
};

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
  // Ahead of the lock, which a watcher holds while its own operators run on several threads.
  if (in_watched_call || (state.forking > 0 && at::in_parallel_region())) {
    return nullptr;
  }
  const std::scoped_lock lock(state.mutex);
  if (state.watcher == nullptr) {
    return nullptr;
  }
  auto watched = std::make_unique<Watched>();
  watched->serial = state.serial;
  bool whole = false;
  call_watcher([&] { whole = state.watcher->enter(call) == OperatorWatcher::Interest::kWhole; });
  return whole ? std::move(watched) : nullptr;
}

void on_leave(const at::RecordFunction& call, at::ObserverContext* context) {
  if (context == nullptr) {
    return;
  }
  Watch& state = watch();
  const std::scoped_lock lock(state.mutex);
  if (static_cast<Watched*>(context)->serial == state.serial) {
    call_watcher([&] { state.watcher->leave(call); });
  }
}

void set_watcher(OperatorWatcher* watcher) {
  const std::scoped_lock lock(watch().mutex);
  watch().watcher = watcher;
  ++watch().serial;
}

}  // namespace

void watch_operators(OperatorWatcher& watcher, bool with_values,
                     const std::function<void()>& step) {
  watch().failure = nullptr;
  {
    set_watcher(&watcher);
    // Each thread takes up a change of the global callbacks at its next operator.
    const auto handle = at::addGlobalCallback(at::RecordFunctionCallback(on_enter, on_leave)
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

void watch_named_calls(CallListener enter, CallListener leave,
                       const std::function<void()>& action) {
  static std::atomic<decltype(enter)> entering;
  static std::atomic<decltype(leave)> leaving;
  entering = enter;
  leaving = leave;
  const auto handle = at::addGlobalCallback(
      at::RecordFunctionCallback(
          [](const at::RecordFunction& scope) -> std::unique_ptr<at::ObserverContext> {
            entering.load()(&scope, scope.name());
            return nullptr;
          },
          [](const at::RecordFunction& scope, at::ObserverContext* /*context*/) {
            leaving.load()(&scope, scope.name());
          })
          .scopes({at::RecordScope::USER_SCOPE, at::RecordScope::FUNCTION}));
  const auto remove = c10::make_scope_exit([&] { at::removeCallback(handle); });
  action();
}

}  // namespace perfgate
