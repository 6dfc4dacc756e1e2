#pragma once

#include <ucontext.h>

#include <functional>

namespace perfgate {

/// Runs a function on a stack of its own, in turn with its caller and on the caller's thread, whose
/// clocks and thread-local state it so shares.
class Coroutine {
 public:
  /// `body` must not throw.
  explicit Coroutine(std::function<void()> body);
  Coroutine(const Coroutine&) = delete;
  Coroutine& operator=(const Coroutine&) = delete;
  ~Coroutine();

  /// Runs the body until it yields or ends.
  void resume();
  /// For the body.
  void yield() { swapcontext(&own_, &caller_); }
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  std::function<void()> body_;
  void* stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  bool has_ended_ = false;
};

}  // namespace perfgate
