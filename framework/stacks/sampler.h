#pragma once

// Samples the call stacks of this process, at a timer's signal.

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "stacks/stack_copies.h"

namespace perfgate {

struct StackSample {
  std::vector<std::uintptr_t> frames{};  ///< The innermost first: code, and scopes' numbers.
  bool is_helper = false;                ///< It is not of the thread that calls the step.
  bool waits = false;  ///< That thread was in a system call, while another was at work.
};

/// The frame that holds all of a step's.
struct OuterFrame {
  std::uintptr_t stack_end = 0;   ///< The step's frames are below this address,
  std::uintptr_t returns_to = 0;  ///< and inside the function that returns to this one.
};
/// That of the calling function, which must not be inlined.
[[gnu::always_inline]] inline OuterFrame this_frame() {
  return {reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) + 2 * sizeof(void*),
          reinterpret_cast<std::uintptr_t>(__builtin_return_address(0))};
}

struct SampledStep {
  std::function<void(std::int64_t)> loop{};
  /// Neither of these is sampled, and the first may be empty.
  std::function<void()> before_each{};
  std::function<void()> after_loop{};
  std::optional<OuterFrame> elsewhere{};  ///< For a step that runs on another stack than its loop.
};

/// Only one may run at a time. It slows the step, so it belongs in a process that is not timed.
class StackSampler {
 public:
  /// Calls the step at least once. The first time, it also warms it up.
  void run(const SampledStep& step, double seconds);

  /// What the step does between these two is neither sampled nor timed.
  void set_aside(bool begins);

  [[nodiscard]] const std::vector<StackSample>& samples() const { return samples_; }
  [[nodiscard]] double call_ns() const { return 1e9 * seconds_ / static_cast<double>(calls_); }

 private:
  void warm_up(const SampledStep& step);

  std::vector<StackSample> samples_;
  std::optional<StackCopies> copies_;
  double warm_call_seconds_ = 0;
  double seconds_ = 0;
  std::int64_t calls_ = 0;
  bool was_in_step_ = false;
  double aside_since_ = 0;
};

/// Tell of an operator or a scope. Any but an ATen operator is a frame of the stacks inside it.
void enter_call(const void* place, std::string_view name);
void leave_call(const void* place, std::string_view name);

}  // namespace perfgate
