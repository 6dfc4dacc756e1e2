#include "stacks/sampler.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bitset>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <memory>

#include "io/system.h"
#include "stacks/threads.h"

namespace perfgate {
namespace {

/// Timers of processor time tick only every few milliseconds, so this one is of the wall clock.
constexpr double kPeriodSeconds = 200e-6;
constexpr double kMostTicksInACall = 1000;
constexpr std::size_t kSlots = 16384;
constexpr double kWarmUpSeconds = 0.05;
constexpr double kBatchSeconds = 0.005;

struct Slot {
  Unwound stack;
  bool is_helper;
  bool waits;
};

/// What the signal's handler works with. It may not allocate or lock.
struct Ticking {
  std::unique_ptr<Slot[]> slots{new Slot[kSlots]};
  std::bitset<kSlots> lost{};  ///< Only the step's thread touches it.
  std::atomic<std::size_t> used = 0;
  std::atomic<bool> in_step = false;
  std::uintptr_t step_base = 0;  ///< The step's frames are below this address.
  pid_t thread = gettid();
  OtherThreads others;
  timer_t timer{};
  std::uint64_t period_ns = 0;
  std::uint64_t jitter = 0;
};
std::atomic<Ticking*> ticking = nullptr;
std::atomic<int> running_handlers = 0;

/// The wait varies, so that the ticks do not fall in step with the code.
void set_timer(Ticking& state) {
  state.jitter = state.jitter * 6364136223846793005U + 1442695040888963407U;
  const auto wait_ns =
      static_cast<long>(state.period_ns / 2 + (state.jitter >> 32U) % state.period_ns);
  const itimerspec once{{}, {wait_ns / 1'000'000'000, wait_ns % 1'000'000'000}};
  timer_settime(state.timer, 0, &once, nullptr);
}

// The stack of an operator's generated code cannot be read. Such samples take that of the
// operator's end, where the step's thread signals itself.
thread_local std::atomic<int> open_operators = 0;
thread_local std::atomic<std::size_t> first_lost = kSlots;
thread_local std::atomic<bool> operator_ends = false;

void find_lost_samples(Ticking& state) {
  Unwound stack{};
  unwind_interrupted(state.step_base, stack);
  for (std::size_t index = first_lost.exchange(kSlots);
       index < std::min<std::size_t>(state.used, kSlots); ++index) {
    if (state.lost[index]) {
      state.lost[index] = false;
      state.slots[index].stack = stack;
    }
  }
}

void take_sample(Ticking& state, bool is_helper, const ucontext_t& context) {
  if (const std::size_t index = state.used++; index < kSlots) {
    Slot& slot = state.slots[index];
    slot.is_helper = is_helper;
    slot.waits =
        !is_helper && state.others.signal_those_at_work(SIGPROF) && is_in_system_call(context);
    if (!unwind_interrupted(is_helper ? UINTPTR_MAX : state.step_base, slot.stack) && !is_helper &&
        open_operators > 0) {
      state.lost[index] = true;
      first_lost = std::min<std::size_t>(first_lost, index);
    }
  }
}

void on_tick(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const int error = errno;
  ++running_handlers;
  if (Ticking* const state = ticking) {
    const bool is_helper = gettid() != state->thread;
    if (operator_ends.exchange(false)) {
      find_lost_samples(*state);
    } else if (state->in_step) {
      take_sample(*state, is_helper, *static_cast<const ucontext_t*>(context));
    }
    if (!is_helper) {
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
    event.sigev_signo = SIGPROF;
    event._sigev_un._tid = state.thread;
    if (sigaction(SIGPROF, &action, nullptr) != 0 ||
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
  ReadyToUnwind ready_;
};

/// Gives the seconds that the calls took.
[[gnu::noinline]] double run_batch(const SampledStep& step, std::int64_t calls, Ticking* state) {
  if (step.before_each) {
    step.before_each();
  }
  const double start = steady_seconds();
  if (state != nullptr) {
    state->step_base = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    state->in_step = true;
  }
  step.loop(calls);
  if (state != nullptr) {
    state->in_step = false;
  }
  step.after_loop();
  return steady_seconds() - start;
}

}  // namespace

void StackSampler::warm_up(const SampledStep& step) {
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
  state->period_ns = static_cast<std::uint64_t>(
      1e9 * std::max(kPeriodSeconds, warm_call_seconds_ / kMostTicksInACall));
  state->jitter = samples_.size();
  {
    const Ticker ticker(*state);
    for (const double deadline = steady_seconds() + seconds;
         calls_ == 0 || steady_seconds() < deadline;) {
      seconds_ += run_batch(step, batch, state.get());
      calls_ += batch;
    }
  }
  for (std::size_t index = 0; index < std::min<std::size_t>(state->used, kSlots); ++index) {
    const Slot& slot = state->slots[index];
    samples_.push_back({{slot.stack.frames.begin(), slot.stack.frames.begin() + slot.stack.depth},
                        slot.is_helper,
                        slot.waits});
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
  if (first_lost < kSlots) {
    operator_ends = true;
    raise(SIGPROF);
  }
  --open_operators;
}

}  // namespace perfgate
