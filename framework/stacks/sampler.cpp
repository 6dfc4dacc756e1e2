#include "stacks/sampler.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <ctime>
#include <memory>
#include <ranges>
#include <span>

#include "io/system.h"
#include "stacks/threads.h"
#include "stacks/unwind.h"
#include "stacks/wait_hooks.h"

namespace perfgate {
namespace {

/// Timers of processor time tick only every few milliseconds, so this one is of the wall clock.
constexpr double kPeriodSeconds = 200e-6;
constexpr double kMostTicksInACall = 1000;
constexpr std::size_t kSlots = 16384;
/// The copies are unwound once they take this much, so that their memory is used again.
constexpr std::size_t kCopyBytes = 16 << 20;
/// With unwinding and `before_each`, a run may last this many times as long as it is to sample.
constexpr double kPatience = 2;
constexpr double kWarmUpSeconds = 0.05;
constexpr double kBatchSeconds = 0.005;

struct Slot {
  StackCopy stack;
  EndedWait wait;
  std::int64_t ticks;  ///< Several after a wait, and none for the end of an operator.
  bool is_helper;
  bool in_operator;
  bool waits;
};

/// What the signal's handler works with. It may not allocate or lock.
struct Ticking {
  std::unique_ptr<Slot[]> slots{new Slot[kSlots]};
  std::atomic<std::size_t> used = 0;
  StackCopies* copies = nullptr;
  std::atomic<bool> in_step = false;
  OuterFrame outer;
  std::atomic<std::int64_t> ticks = 1;  ///< What the latest signal of the timer stood for.
  pid_t thread = gettid();
  OtherThreads others;
  timer_t timer{};
  std::int64_t due_ns = 0;
  std::int64_t period_ns = 0;
  std::uint64_t jitter = 0;
};
std::atomic<Ticking*> ticking = nullptr;
std::atomic<int> running_handlers = 0;

/// The wait varies, so that the ticks do not fall in step with the code.
void set_timer(Ticking& state) {
  state.jitter = state.jitter * 6364136223846793005U + 1442695040888963407U;
  const std::int64_t wait_ns =
      state.period_ns / 2 + static_cast<std::int64_t>(state.jitter >> 32U) % state.period_ns;
  const itimerspec once{{}, {wait_ns / 1'000'000'000, wait_ns % 1'000'000'000}};
  state.due_ns = read_clock_ns(CLOCK_MONOTONIC) + wait_ns;
  timer_settime(state.timer, 0, &once, nullptr);
}

// The stack of an operator's generated code cannot be unwound. Such samples take that of the
// operator's end, where the step's thread signals itself.
thread_local std::atomic<int> open_operators = 0;
thread_local std::atomic<bool> operator_was_sampled = false;

void take_sample(Ticking& state, bool is_helper, bool is_tick, const ucontext_t& context) {
  const std::size_t index = state.used++;
  if (index >= kSlots) {
    return;
  }
  Slot& slot = state.slots[index];
  slot.wait = wait_just_ended();
  slot.is_helper = is_helper;
  slot.in_operator = is_tick && open_operators > 0;
  operator_was_sampled = slot.in_operator;
  const bool has_waited = slot.wait.function != 0;
  if (is_tick) {
    const std::int64_t late_ns = has_waited ? read_clock_ns(CLOCK_MONOTONIC) - state.due_ns : 0;
    state.ticks = 1 + std::max<std::int64_t>(late_ns, 0) / state.period_ns;
  }
  slot.ticks = is_tick || is_helper ? state.ticks.load() : 0;
  slot.waits =
      is_tick && state.others.signal_those_at_work(kSampleSignal) && is_in_system_call(context);
  // A thread's own record lies just above its stack.
  slot.stack = state.copies->add(context, is_helper ? pthread_self() : state.outer.stack_end);
}

void on_tick(int /*signal*/, siginfo_t* info, void* context) {
  const int error = errno;
  ++running_handlers;
  if (Ticking* const state = ticking) {
    const bool is_tick = info->si_code == SI_TIMER;
    if (state->in_step) {
      take_sample(*state, gettid() != state->thread, is_tick,
                  *static_cast<const ucontext_t*>(context));
    }
    if (is_tick) {
      set_timer(*state);  // Only now, so that the step runs however slow a sample is.
    }
  }
  --running_handlers;
  errno = error;
}

/// The handler stays afterwards, since a signal may still be on its way.
class Ticker {
 public:
  explicit Ticker(Ticking& state) : state_(&state) {
    struct sigaction action{};
    action.sa_sigaction = on_tick;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSampleSignal;
    event._sigev_un._tid = state.thread;
    if (sigaction(kSampleSignal, &action, nullptr) != 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &state.timer) != 0) {
      throw_errno("cannot set a timer");
    }
    ticking = &state;
    set_timer(state);
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() {
    ticking = nullptr;
    timer_delete(state_->timer);
    while (running_handlers > 0) {
      sched_yield();
    }
  }

 private:
  Ticking* state_;
};

/// Gives the seconds that the calls took.
[[gnu::noinline]] double run_batch(const SampledStep& step, std::int64_t calls, Ticking* state) {
  if (step.before_each) {
    step.before_each();
  }
  const double start = steady_seconds();
  if (state != nullptr) {
    state->outer = step.elsewhere.value_or(this_frame());
    state->in_step = true;
  }
  step.loop(calls);
  if (state != nullptr) {
    state->in_step = false;
  }
  step.after_loop();
  return steady_seconds() - start;
}

/// The function that was waited in takes the place of its hook.
void show_wait(const EndedWait& wait, std::vector<std::uintptr_t>& frames) {
  if (const auto caller = std::ranges::find(frames, wait.returns_to - 1); caller != frames.end()) {
    frames.insert(frames.erase(frames.begin(), caller), wait.function);
  }
}

void unwind_samples(const Ticking& state, Unwinder& unwinder, std::vector<StackSample>& samples) {
  const auto unwind = [&](const Slot& slot) {
    Unwound stack =
        unwinder.unwind(slot.stack, state.copies->contents_of(slot.stack), state.outer.returns_to);
    show_wait(slot.wait, stack.frames);
    return stack;
  };
  const Slot* operator_end = nullptr;
  const std::span slots(state.slots.get(), std::min<std::size_t>(state.used, kSlots));
  for (const Slot& slot : std::views::reverse(slots)) {
    if (slot.ticks == 0) {
      operator_end = &slot;
      continue;
    }
    Unwound stack = unwind(slot);
    if (!stack.is_whole && slot.in_operator && operator_end != nullptr) {
      stack = unwind(*operator_end);
    }
    samples.insert(samples.end(), slot.ticks, {stack.frames, slot.is_helper, slot.waits});
  }
}

}  // namespace

void StackSampler::warm_up(const SampledStep& step) {
  shield_waits();
  copies_.emplace();
  run_batch(step, 1, nullptr);
  const double deadline = steady_seconds() + kWarmUpSeconds;
  for (std::int64_t calls = 1; warm_call_seconds_ == 0 || steady_seconds() < deadline;) {
    const double seconds = run_batch(step, calls, nullptr);
    warm_call_seconds_ = seconds / static_cast<double>(calls);
    calls *= !step.before_each && seconds < kBatchSeconds && calls < (1 << 30) ? 2 : 1;
  }
}

void StackSampler::run(const SampledStep& step, double seconds) {
  if (calls_ == 0) {
    warm_up(step);
  }
  const auto batch =
      step.before_each ? 1 : 1 + static_cast<std::int64_t>(kBatchSeconds / warm_call_seconds_);
  const auto state = std::make_unique<Ticking>();
  state->copies = &*copies_;
  state->period_ns = static_cast<std::int64_t>(
      1e9 * std::max(kPeriodSeconds, warm_call_seconds_ / kMostTicksInACall));
  state->jitter = samples_.size();
  Unwinder unwinder;
  const auto goes_on = [this, until = seconds_ + seconds,
                        deadline = steady_seconds() + kPatience * seconds] {
    return calls_ == 0 || (seconds_ < until && steady_seconds() < deadline);
  };
  while (goes_on()) {
    state->used = 0;
    copies_->clear();
    {
      const Ticker ticker(*state);
      do {
        const double taken = run_batch(step, batch, state.get());
        seconds_ += taken;
        calls_ += batch;
      } while (goes_on() && state->used < kSlots / 4 && copies_->bytes() < kCopyBytes);
    }
    unwind_samples(*state, unwinder, samples_);
  }
}

void StackSampler::set_aside(bool begins) {
  Ticking* const state = ticking;
  if (state == nullptr) {
    return;
  }
  if (begins) {
    was_in_step_ = state->in_step.exchange(false);
    aside_since_ = steady_seconds();
  } else if (was_in_step_) {
    seconds_ -= steady_seconds() - aside_since_;
    state->in_step = true;
  }
}

void enter_call(const void* place, std::string_view name) {
  if (name.starts_with("aten::")) {
    ++open_operators;
  } else {
    enter_scope(place, name);
  }
}

void leave_call(const void* place, std::string_view name) {
  if (!name.starts_with("aten::")) {
    leave_scope(place);
    return;
  }
  if (operator_was_sampled.exchange(false)) {
    raise(kSampleSignal);
  }
  --open_operators;
}

}  // namespace perfgate
