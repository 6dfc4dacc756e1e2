#include "stacks/sampler.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <ctime>
#include <memory>
#include <mutex>

#include "io/files.h"
#include "io/system.h"
#include "io/text.h"
#include "model/stacks.h"

namespace perfgate {
namespace {

/// Timers of processor time tick only every few milliseconds, so this one is of the wall clock.
constexpr double kPeriodSeconds = 200e-6;
constexpr double kMostTicksInACall = 1000;
constexpr std::size_t kSlots = 16384;
constexpr double kWarmUpSeconds = 0.05;
constexpr double kBatchSeconds = 0.005;

struct OpenScope {
  std::uintptr_t place;
  std::uintptr_t number;
};
thread_local std::array<OpenScope, 32> open_scopes;
thread_local std::atomic<std::size_t> open_scope_count = 0;

std::mutex scope_names_mutex;
std::vector<std::string> scope_names;

struct Slot {
  std::array<std::uintptr_t, Stacks::kMaxDepth> frames;
  std::size_t depth;
  bool is_helper;
  bool waits;
};

/// What the signal's handler works with. It may not allocate or lock.
struct Ticking {
  std::unique_ptr<Slot[]> slots{new Slot[kSlots]};
  std::atomic<std::size_t> used = 0;
  std::atomic<bool> in_step = false;
  std::uintptr_t step_base = 0;  ///< The step's frames are below this address.
  pid_t thread = gettid();
  Descriptor tasks{open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  /// Each thread's processor time at the last tick, by a hash of its id.
  std::array<std::int64_t, 4096> thread_ns{};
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

/// Its clock is far cheaper to read than its state, and rules out a pool's idle threads.
bool is_at_work(Ticking& state, pid_t thread, const char* name) {
  constexpr unsigned kThreadClock = 6;  // As pthread_getcpuclockid() makes one.
  timespec time{};
  clock_gettime(static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3U | kThreadClock), &time);
  const std::int64_t ns = time.tv_sec * 1'000'000'000 + time.tv_nsec;
  if (std::exchange(state.thread_ns[thread % state.thread_ns.size()], ns) == ns) {
    return false;
  }
  std::array<char, 64> text{};
  std::memcpy(stpcpy(text.data(), name), "/stat", sizeof "/stat");
  const Descriptor file(openat(state.tasks.get(), text.data(), O_RDONLY | O_CLOEXEC));
  const std::string_view status(text.data(),
                                std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0));
  const std::size_t name_end = status.rfind(')');
  return name_end != std::string_view::npos && status.substr(name_end).starts_with(") R");
}

/// They are listed at every tick, since a step may start one for each call.
bool signal_working_threads(Ticking& state) {
  bool any = false;
  alignas(dirent64) std::array<char, 2048> entries{};
  lseek(state.tasks.get(), 0, SEEK_SET);
  while (true) {
    const ssize_t size = getdents64(state.tasks.get(), entries.data(), entries.size());
    if (size <= 0) {
      return any;
    }
    for (ssize_t at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(&entries[at]);
      at += entry.d_reclen;
      const std::optional<pid_t> thread = parse_number<pid_t>(entry.d_name);
      if (thread && thread != state.thread && is_at_work(state, *thread, entry.d_name)) {
        any |= tgkill(getpid(), *thread, SIGPROF) == 0;
      }
    }
  }
}

/// An interrupted call resumes at its instruction, or just after it.
bool is_in_system_call(const ucontext_t& context) {
#ifdef __aarch64__
  constexpr std::string_view kInstruction("\x01\x00\x00\xd4", 4);
  const std::uintptr_t address = context.uc_mcontext.pc;
#else
  constexpr std::string_view kInstruction = "\x0f\x05";
  const auto address = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
#endif
  const auto is_at = [&](std::uintptr_t start) {
    constexpr std::uintptr_t kPage = 4096;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the context gives addresses as numbers.
    const std::string_view code(reinterpret_cast<const char*>(start), kInstruction.size());
    return start / kPage == address / kPage &&
           (start + code.size() - 1) / kPage == address / kPage && code == kInstruction;
  };
  return is_at(address) || is_at(address - kInstruction.size());
}

struct Unwinding {
  Slot* slot;
  std::uintptr_t base;
  std::size_t scopes = open_scope_count;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  auto& [slot, base, scopes] = *static_cast<Unwinding*>(data);
  int is_interrupted = 0;
  const std::uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
  if (slot->depth == 0 && is_interrupted == 0) {
    return _URC_NO_REASON;  // One of the handler's own.
  }
  // The frame that was added last ends here, so the scopes below are inside it.
  const std::uintptr_t bottom = _Unwind_GetCFA(context);
  const auto has_room = [&] { return slot->depth < slot->frames.size(); };
  for (; slot->depth > 0 && has_room() && scopes > 0 && open_scopes[scopes - 1].place < bottom;
       ++slot->depth) {
    slot->frames[slot->depth] =
        std::exchange(slot->frames[slot->depth - 1], open_scopes[--scopes].number);
  }
  if (bottom > base && slot->depth > 0) {
    --slot->depth;
    return _URC_END_OF_STACK;
  }
  if (!has_room() || address <= kMaxScopes) {
    return _URC_END_OF_STACK;
  }
  slot->frames[slot->depth++] = address - (is_interrupted != 0 ? 0 : 1);
  return _URC_NO_REASON;
}

// LibTorch and MKL have instructions whose unwind tables are wrong, and lead to any address.
thread_local sigjmp_buf* volatile unwinding_from = nullptr;
constexpr std::array kFaults{SIGSEGV, SIGBUS};
std::array<struct sigaction, kFaults.size()> earlier_fault_actions;

void restore_fault_actions() {
  for (std::size_t index = 0; index < kFaults.size(); ++index) {
    sigaction(kFaults[index], &earlier_fault_actions[index], nullptr);
  }
}

void on_fault(int /*signal*/) {
  if (unwinding_from != nullptr) {
    siglongjmp(*unwinding_from, 1);
  }
  restore_fault_actions();  // It is the step's own, and comes again.
}

bool try_to_unwind(Unwinding unwinding) {
  sigjmp_buf start;
  if (sigsetjmp(start, 0) != 0) {
    unwinding_from = nullptr;
    return false;
  }
  unwinding_from = &start;
  _Unwind_Backtrace(add_frame, &unwinding);
  unwinding_from = nullptr;
  return true;
}

void take_sample(Ticking& state, bool is_helper, const ucontext_t& context) {
  if (const std::size_t index = state.used++; index < kSlots) {
    Slot& slot = state.slots[index];
    slot.depth = 0;
    slot.is_helper = is_helper;
    slot.waits = !is_helper && signal_working_threads(state) && is_in_system_call(context);
    if (!try_to_unwind({&slot, is_helper ? UINTPTR_MAX : state.step_base})) {
      slot.depth = 0;
    }
  }
}

void on_tick(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const int error = errno;
  ++running_handlers;
  if (Ticking* const state = ticking) {
    const bool is_helper = gettid() != state->thread;
    if (state->in_step) {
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
    // The unwinder sets itself up in its first call.
    _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_NO_REASON; }, nullptr);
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
    struct sigaction recover{};
    recover.sa_handler = on_fault;
    recover.sa_flags = SA_NODEFER;
    for (std::size_t index = 0; index < kFaults.size(); ++index) {
      sigaction(kFaults[index], &recover, &earlier_fault_actions[index]);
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
    restore_fault_actions();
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
    samples_.push_back(
        {{slot.frames.begin(), slot.frames.begin() + slot.depth}, slot.is_helper, slot.waits});
  }
}

void enter_scope(const void* place, std::string_view name) {
  constexpr std::size_t kMostNameBytes = 200;
  const std::scoped_lock lock(scope_names_mutex);
  name = name.substr(0, kMostNameBytes);
  const std::uintptr_t number = std::ranges::find(scope_names, name) - scope_names.begin();
  if (number < kMaxScopes && open_scope_count < open_scopes.size()) {
    if (number == scope_names.size()) {
      scope_names.emplace_back(name);
    }
    open_scopes[open_scope_count] = {reinterpret_cast<std::uintptr_t>(place), number};
    ++open_scope_count;
  }
}

void leave_scope(const void* place) {
  for (std::size_t index = 0; index < open_scope_count; ++index) {
    if (open_scopes[index].place == reinterpret_cast<std::uintptr_t>(place)) {
      open_scope_count = index;
    }
  }
}

std::string scope_name(std::uintptr_t number) {
  const std::scoped_lock lock(scope_names_mutex);
  return scope_names.at(number);
}

}  // namespace perfgate
