#include "measure/call_pass.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "measure/call_log.h"
#include "measure/growth.h"
#include "measure/heap.h"
#include "measure/process_tree.h"
#include "measure/stopwatch.h"
#include "measure/throttle.h"

namespace perfgate {
namespace {

/// A pass has a power of two of calls. It goes past the usual number only if that is quick.
constexpr std::size_t kLeastCalls = 16;
constexpr std::size_t kMostCalls = 131'072;
constexpr double kLeastSeconds = 1;
constexpr double kQuickSeconds = 0.3;
/// A step that has slowed is given this many times its time to reach the reference's calls.
constexpr double kPatience = 4;
/// A pass that takes less is never cut short.
constexpr double kLongPassSeconds = 1.5;

/// Growth is a leak only if it goes on past this call, and past twice the pass. Before, it may be a
/// cache that fills up.
constexpr std::size_t kLeastFollowedCalls = 128;
/// If there is time, it is followed past this call too, since LibTorch's own caches hold a thousand
/// entries. After that it is followed for as long as it slackens.
constexpr std::size_t kCacheCalls = 2048;
constexpr std::int64_t kMostGrowthBytes = std::int64_t{512} << 20;
/// malloc rounds a request up by more or less, as its free blocks fall.
constexpr std::int64_t kHeapJitterBytes = 16;
constexpr double kLeakSiteSeconds = 2;

class Pass {
 public:
  Pass(Device& device, Clock& clock, const WatchedStep& step)
      : device_(&device), clock_(&clock), step_(&step), resources_(step.read_resources) {
    device.synchronize();
    heap::counting = step.count_heap;
  }
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass() { heap::counting = false; }

  Counts run(const CallPlan& plan) {
    if (plan.brief) {
      plan.calls == 1 ? static_cast<void>(run_to(1)) : run_until_traced();
      return {};
    }
    Counts counts;
    counts.is_cut_short = !run_planned(plan);
    const std::size_t calls = log_.size();
    counts.memory = largest_use(log_);
    counts.call_times = analyse_times(log_, static_cast<bool>(step_->before_each));
    follow_growth(plan, counts);
    run_until_traced();
    counts.early_memory = early_;
    if (!step_->count_heap) {
      counts.memory.heap_peak_bytes = counts.memory.heap_leak_bytes =
          counts.memory.heap_total_bytes = std::nullopt;
    } else if (counts.memory.heap_leak_bytes > 0) {
      counts.leak_site = find_leak_site(std::min(calls, kUsualCalls));
    }
    return counts;
  }

 private:
  [[nodiscard]] double seconds_since(std::int64_t start_ns) const {
    return static_cast<double>(clock_->now_ns() - start_ns) / 1e9;
  }

  void run_until_traced() {
    while (!early_) {
      log_.push_back(take_call());
    }
  }

  /// False if it was cut short for a gross slowdown.
  bool run_planned(const CallPlan& plan) {
    run_to(kWarmCalls);
    const double slow_seconds = std::max(plan.seconds, kLeastSeconds);
    const std::int64_t start = clock_->now_ns();
    for (std::size_t calls = kLeastCalls; run_to(calls) && calls < kMostCalls; calls *= 2) {
      double seconds = calls < kUsualCalls ? slow_seconds : std::min(plan.seconds, kQuickSeconds);
      if (plan.calls > 0) {
        seconds = std::cmp_less(calls, plan.calls) ? kPatience * slow_seconds : 0;
      }
      if (2 * seconds_since(start) >= std::min(seconds, plan.limit_seconds / 2)) {
        break;
      }
      const double call_ns =
          std::ranges::min(CallLog(log_).last(calls / 2), {}, &LoggedCall::ns).ns;
      if (call_ns > plan.gross_ns.value_or(call_ns) &&
          call_ns * static_cast<double>(plan.calls) > kLongPassSeconds * 1e9) {
        return false;
      }
    }
    return true;
  }

  void follow_growth(const CallPlan& plan, Counts& counts) {
    Growth tensors(&LoggedCall::tensors, 0);
    Growth heap(&LoggedCall::heap, kHeapJitterBytes);
    const std::size_t watched = log_.size();
    const std::size_t far = 2 * watched;
    bool went_further = false;
    for (std::size_t start = is_full() ? kWarmCalls : startup_calls(log_.size());;) {
      const CallLog window = CallLog(log_).subspan(start - 1);
      const bool grows = std::ranges::max(
          {tensors.goes_on(window), heap.goes_on(window), resources_.goes_on(start, log_.size())});
      const double seconds = 2 * seconds_since(start_ns_);  // By the end of another window.
      const bool is_late = 2 * start >= far && seconds > plan.limit_seconds;
      const bool is_far = start >= std::max(far, kLeastFollowedCalls);
      const bool may_level_off = seconds < plan.cache_seconds && start < 2 * kMostCalls &&
                                 (start < kCacheCalls || tensors.slackens() || heap.slackens());
      if (!grows || is_full() || is_late || (is_far && !may_level_off)) {
        counts.fills_cache = went_further && !grows;
        break;
      }
      went_further = is_far;
      start = log_.size();
      if (start == watched) {  // Later windows have let go at their own end.
        const Freed freed = let_go();
        tensors.discount(freed.tensor_bytes);
        heap.discount(freed.heap_bytes);
      }
      run_to(start + (is_far ? start : std::min(start, far)));  // They double, as a vector does.
      let_go();
    }
    Memory& memory = counts.memory;
    memory.leak_bytes = tensors.leak_bytes();
    memory.heap_leak_bytes = heap.leak_bytes();
    if (counts.fills_cache) {  // It is no leak, so the totals count it.
      const Memory level = largest_use(log_);
      memory.total_bytes = level.total_bytes;
      memory.heap_total_bytes = level.heap_total_bytes;
    }
    if (step_->read_resources) {
      const ResourceLeak& leak = counts.resource_leak = resources_.leak();
      memory.resource_leak = std::llround(std::ceil(leak.descriptors + leak.threads +
                                                    leak.mapped_bytes / ResourceLeak::kPageBytes));
    }
  }

  struct Freed {
    std::int64_t tensor_bytes = 0;
    std::int64_t heap_bytes = 0;
  };

  /// Has the source free what it only holds for a while, and takes that off the latest logged call.
  /// So a window starts and ends with only what is kept for good.
  Freed let_go() {
    if (!step_->let_go) {
      return {};
    }
    Freed freed{held(device_->memory()), heap::state().live_bytes};
    run_counted(step_->let_go);
    freed.tensor_bytes -= held(device_->memory());
    freed.heap_bytes -= heap::state().live_bytes;
    log_.back().tensors.live_bytes -= freed.tensor_bytes;
    log_.back().heap.live_bytes -= freed.heap_bytes;
    return freed;
  }

  std::string find_leak_site(std::size_t calls) {
    const auto allocate = [&, start = clock_->now_ns(), end = log_.size() + calls] {
      while (log_.size() < end && seconds_since(start) < kLeakSiteSeconds &&
             run_to(log_.size() + 1)) {
      }
    };
    // A call may keep its results until the next replaces them.
    return step_->name_site(
        [&] { return heap::find_survivors(allocate, [&] { run_to(log_.size() + 2); }); });
  }

  /// A few large allocations that are kept, such as an optimizer's state, are not growth.
  [[nodiscard]] bool is_full() const {
    return resources_.is_full() ||
           growth_ - std::reduce(largest_rises_.begin(), largest_rises_.end()) > kMostGrowthBytes;
  }

  /// False if it stopped short, since memory or another resource would run out.
  bool run_to(std::size_t calls) {
    while (log_.size() < calls && !is_full()) {
      log_.push_back(take_call());
      resources_.note(log_.size());
      if (log_.size() > kWarmCalls) {
        const auto live = [&](std::size_t call) {
          return log_[call - 1].tensors.live_bytes + log_[call - 1].heap.live_bytes;
        };
        growth_ = live(log_.size()) - live(kWarmCalls);
        std::int64_t& least = *std::ranges::min_element(largest_rises_);
        least = std::max(least, live(log_.size()) - live(log_.size() - 1));
      }
    }
    return log_.size() >= calls;
  }

  static std::int64_t held(const MemoryState& state) {
    return state.live_bytes - state.workspace_bytes.value_or(0);
  }

  /// A driver may free what it took for a launch only when it is next waited for, so every wait
  /// for counted work is counted too.
  template <class Action>
  static std::invoke_result_t<Action> run_counted(const Action& action) {
    const heap::Pause resume(false);
    return action();
  }

  /// A call's time at the card's best clock, so that a burst of throttling is no stall. The clock
  /// is read after a call that may be one, and now and then to learn the best.
  double without_throttling(double ns) {
    if (!device_->asynchronous()) {
      return ns;
    }
    fastest_ns_ = std::min(fastest_ns_, ns);
    if (ns < kStallFactor * fastest_ns_ && !std::has_single_bit(log_.size())) {
      return ns;
    }
    const double clock_mhz = device_->read_clock_mhz();
    throttle_.observe(clock_mhz);
    // A long stall on the host may let the card slow down, and must not be taken for that.
    const double explained_ns = fastest_ns_ * (1 / throttle_.speed_of(clock_mhz) - 1);
    return std::max(fastest_ns_, ns - explained_ns);
  }

  /// What is taken or freed between a call with -1 and one with 1 is not the step's own.
  void count_as_prepared(int sign) {
    prepared_tensor_bytes_ += sign * held(device_->memory());
    prepared_heap_bytes_ += sign * heap::state().live_bytes;
  }

  /// The part of a call between two asides.
  struct Stretch {
    MemoryState tensors{};
    std::int64_t heap_bytes = 0;
    std::int64_t kept_tensor_bytes = 0;  ///< By the earlier stretches of this call.
    std::int64_t kept_heap_bytes = 0;
  };

  void begin_stretch(Stretch& stretch) {
    device_->reset_peak();
    heap::reset_peak();
    stretch.tensors = device_->memory();
    stretch.heap_bytes = heap::state().live_bytes;
  }

  void end_stretch(Stretch& stretch, LoggedCall& call) {
    const auto raise = [](std::int64_t& most, std::int64_t bytes) { most = std::max(most, bytes); };
    const MemoryState tensors = device_->memory();
    const MemoryState heap = heap::state();
    const std::int64_t total_bytes = tensors.peak_bytes - tensors.workspace_bytes.value_or(0);
    raise(call.total_bytes, total_bytes);
    raise(call.tensors.peak_bytes, stretch.kept_tensor_bytes + total_bytes - held(stretch.tensors));
    raise(call.heap.peak_bytes, stretch.kept_heap_bytes + heap.peak_bytes - stretch.heap_bytes);
    raise(call.heap_total_bytes,
          heap.peak_bytes - first_heap_bytes_ - std::max<std::int64_t>(prepared_heap_bytes_, 0));
    call.allocations += tensors.allocations - stretch.tensors.allocations;
    call.workspace_bytes = tensors.workspace_bytes;
    stretch.kept_tensor_bytes += held(tensors) - held(stretch.tensors);
    stretch.kept_heap_bytes += heap.live_bytes - stretch.heap_bytes;
  }

  LoggedCall take_call() {
    if (step_->before_each) {
      count_as_prepared(-1);
      run_counted([&] {
        step_->before_each();
        device_->synchronize();
      });
      count_as_prepared(1);
    }
    LoggedCall call;
    Stretch stretch;
    begin_stretch(stretch);
    const AsideListener listener([&](bool begins) {
      const heap::Pause uncounted;
      count_as_prepared(begins ? -1 : 1);
      begins ? end_stretch(stretch, call) : begin_stretch(stretch);
    });
    const bool settles = !early_ && (has_settled(log_) || is_full());
    early_ = settles ? early_use(log_) : early_;
    const bool traced = settles && step_->traced_call;
    const auto run_call = [&] {
      const Stopwatch stopwatch(*device_, *clock_, Stopwatch::Watch::kQueue);
      traced ? step_->traced_call() : step_->call();
      return floor_.raise(stopwatch.stop()).as_told().host_ns;
    };
    const double ns = traced ? run_call() : run_counted(run_call);
    end_stretch(stretch, call);
    if (traced) {  // Only its live bytes are the step's own.
      call = {};
    }
    call.tensors = {call.tensors.peak_bytes, held(device_->memory()), prepared_tensor_bytes_};
    call.heap = {call.heap.peak_bytes, heap::state().live_bytes, prepared_heap_bytes_};
    call.faults = count_page_faults();
    call.ns = traced ? std::ranges::min(CallLog(log_).last(2), {}, &LoggedCall::ns).ns
                     : without_throttling(ns);
    return call;
  }

  const heap::Pause pause_;
  Device* device_;
  Clock* clock_;
  const WatchedStep* step_;
  ResourceWatch resources_;
  std::vector<LoggedCall> log_;
  ThrottleGuard throttle_{*clock_};
  HelperFloor floor_;
  double fastest_ns_ = std::numeric_limits<double>::infinity();
  std::int64_t prepared_tensor_bytes_ = 0;
  std::int64_t prepared_heap_bytes_ = 0;
  std::int64_t growth_ = 0;  ///< Since the warm calls, of tensors and the heap together.
  std::array<std::int64_t, 4> largest_rises_{};
  std::optional<Memory> early_;  ///< Set once the step has settled.
  std::int64_t start_ns_ = clock_->now_ns();
  std::int64_t first_heap_bytes_ = heap::state().live_bytes;
};

}  // namespace

Counts watch_calls(Device& device, Clock& clock, const WatchedStep& step, const CallPlan& plan) {
  return Pass(device, clock, step).run(plan);
}

Memory count_memory(Device& device, const std::function<void()>& step) {
  SystemClock clock;
  return watch_calls(device, clock, {.call = step}, {.calls = kLeastCalls}).memory;
}

}  // namespace perfgate
