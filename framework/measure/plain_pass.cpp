#include "measure/plain_pass.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <map>

#include "measure/heap.h"
#include "measure/host_memory.h"
#include "measure/process_tree.h"
#include "measure/stopwatch.h"
#include "measure/thread_use.h"

namespace perfgate {
namespace {

constexpr double kPlainNs = 0.06e9;
/// A step that has slowed is given this long to reach the reference's calls.
constexpr double kPatientNs = 2e9;
constexpr std::int64_t kMostPlainCalls = 131'072;
/// A heap can grow for several calls before its blocks are used again. So a step that still has
/// faults is given as long to reach this call.
constexpr std::int64_t kSettlingPlainCalls = 32;
/// Other threads are followed after the last call if they have kept this much of a core busy.
constexpr double kNoticedCores = 0.05;
/// Longer than a busy machine keeps a thread from its core.
constexpr double kLeastPauseNs = 20e6;
/// A slower step is not tried on one core, for what that would cost.
constexpr double kMostSoloNs = 0.25e9;

/// Confines every thread to one core. Threads that wait for each other by spinning can then take
/// a thousand times as long, so it frees them after `most_ns`.
class OneCore {
 public:
  explicit OneCore(double most_ns)
      : watchdog_(std::async(std::launch::async, [this, most_ns, go = confined_.get_future(),
                                                  done = done_.get_future()] {
          go.wait();
          const auto limit = std::chrono::duration<double, std::nano>(most_ns);
          const bool is_in_time = done.wait_for(limit) == std::future_status::ready;
          free_threads();
          return is_in_time;
        })) {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    std::vector<pid_t> threads = list_other_threads();
    threads.push_back(gettid());
    for (const pid_t thread : threads) {
      cores_[thread] = cores_of(thread);
      sched_setaffinity(thread, sizeof one, &one);
    }
    confined_.set_value();
  }

  /// False if the time had run out.
  bool release() {
    done_.set_value();
    return watchdog_.get();
  }

 private:
  void free_threads() {
    for (const pid_t thread : list_other_threads()) {
      const auto known = cores_.find(thread);
      sched_setaffinity(thread, sizeof(cpu_set_t), known == cores_.end() ? &own_ : &known->second);
    }
  }

  cpu_set_t own_ = cores_of(0);
  std::map<pid_t, cpu_set_t> cores_;
  std::promise<void> confined_;
  std::promise<void> done_;
  std::future<bool> watchdog_;  ///< If nothing releases it, its end waits until the time is up.
};

/// The faults so far, less those whose pages the process still holds.
std::int64_t count_faults_not_kept() {
  const std::int64_t kept = own_status_bytes("RssAnon:") / getpagesize();
  return count_page_faults() - kept;
}

/// Some calls in a row. All is for each of them.
struct Window {
  double ns = 0;
  double faults = 0;
  double recurring_faults = 0;  ///< Without those by which the heap has grown.
  double sleeps = 0;
  bool is_starved = false;  ///< As a Lap is.
  ThreadUse threads{};

  [[nodiscard]] double cores() const { return threads.own_cores + threads.other_cores; }
};

class PlainPass {
 public:
  PlainPass(Device& device, Clock& clock, const PlainStep& step)
      : device_(&device), clock_(&clock), step_(&step) {}

  /// The calls double, and the later half is measured in two windows. An accident is seldom in
  /// both.
  void run(const PlainPlan& plan, Footprint& footprint) {
    std::int64_t calls = 2;
    take_window(calls);
    const std::int64_t start = clock_->now_ns();
    const std::int64_t most = plan.calls > 0 ? plan.calls : kMostPlainCalls;
    Window one;
    Window other;
    double limit_ns = 0;
    do {
      one = take_window(calls / 2);
      other = take_window(calls / 2);
      calls *= 2;
      const bool may_settle = calls < kSettlingPlainCalls && other.faults >= 1;
      limit_ns = plan.calls > 0 || may_settle ? kPatientNs : kPlainNs;
    } while (calls < most && 2 * static_cast<double>(clock_->now_ns() - start) < limit_ns);

    const Window calmer = one.cores() < other.cores() ? one : other;
    footprint[Cost::kCalls] = static_cast<double>(calls);
    footprint[Cost::kResidentBytes] = static_cast<double>(step_->resident_bytes());
    footprint[Cost::kPageFaults] = std::min(one.recurring_faults, other.recurring_faults);
    footprint[Cost::kBusyCores] = calmer.cores();
    footprint[Cost::kWorkingThreads] =
        std::max(one.threads.working_threads, other.threads.working_threads);
    if (plan.is_patient && footprint[Cost::kWorkingThreads] > 1) {
      retake_if_starved(one, other, calls / 4);
    }
    footprint[Cost::kSleeps] = (one.sleeps + other.sleeps) / 2;
    const double call_ns = std::min(one.ns, other.ns);
    if (calmer.threads.other_cores > kNoticedCores) {
      watch_pause(call_ns, footprint);
    }
    if (footprint[Cost::kPageFaults] >= 1) {
      footprint[Cost::kLargestBlockBytes] = static_cast<double>(find_largest_block());
    }
    if (footprint[Cost::kWorkingThreads] > 1 && !device_->asynchronous() && call_ns < kMostSoloNs) {
      footprint[Cost::kSpeedUp] = time_on_one_core(calls / 4, call_ns, footprint) / call_ns;
    }
  }

 private:
  void prepare() const {
    if (step_->before_each) {
      step_->before_each();
    }
    device_->synchronize();
  }

  Window take_window(std::int64_t calls) {
    const std::int64_t batch = step_->before_each ? 1 : calls;
    const auto each = [&](std::int64_t all) {
      return static_cast<double>(all) / static_cast<double>(calls);
    };
    Window window;
    ThreadMeter meter(device_->asynchronous());
    std::int64_t faults = 0;
    std::int64_t sleeps = 0;
    const auto begin = [&] {
      meter.start();
      faults = count_page_faults();
      sleeps = count_sleeps();
    };
    const auto end = [&](double ns) {
      window.faults += each(count_page_faults() - faults);
      window.sleeps += each(count_sleeps() - sleeps);
      meter.stop(ns);
    };
    const std::int64_t not_kept = count_faults_not_kept();
    for (std::int64_t made = 0; made < calls; made += batch) {
      prepare();
      begin();
      const AsideListener listener([&](bool begins) { begins ? end(0) : begin(); });
      const Stopwatch stopwatch(*device_, *clock_, Stopwatch::Watch::kQueue);
      step_->loop(batch);
      const Lap lap = floor_.raise(stopwatch.stop(), static_cast<double>(batch));
      end(lap.host_ns);
      window.is_starved |= lap.is_starved;
      window.ns += lap.host_ns / static_cast<double>(calls);
    }
    window.recurring_faults =
        std::clamp(each(count_faults_not_kept() - not_kept), 0.0, window.faults);
    window.threads = meter.use();
    return window;
  }

  /// Threads that share a core neither wait for each other nor contend as they otherwise would.
  void retake_if_starved(Window& one, Window& other, std::int64_t calls) {
    const std::int64_t start = clock_->now_ns();
    while (one.is_starved && other.is_starved &&
           static_cast<double>(clock_->now_ns() - start) < kPatientNs) {
      clock_->sleep(std::llround(kLeastPauseNs));
      floor_ = {};
      other = take_window(calls);
    }
    one = one.is_starved ? other : one;
    other = other.is_starved ? one : other;
  }

  /// What goes on in a second pause after a call is spinning, and what only the first has is work.
  void watch_pause(double call_ns, Footprint& footprint) {
    const double pause_ns = std::max(kLeastPauseNs, call_ns);
    const auto cores_in_pause = [&](ThreadMeter& meter) {
      meter.start();
      clock_->sleep(std::llround(pause_ns));
      meter.stop(pause_ns);
      return meter.use().other_cores;
    };
    ThreadMeter first(device_->asynchronous());
    ThreadMeter second = first;
    prepare();
    step_->loop(1);
    const double at_first = cores_in_pause(first);
    footprint[Cost::kIdleCores] = cores_in_pause(second);
    footprint[Cost::kLingeringNs] =
        std::max(at_first - footprint[Cost::kIdleCores], 0.0) * pause_ns;
  }

  std::int64_t find_largest_block() {
    prepare();
    heap::reset_peak();
    heap::counting = true;
    step_->loop(1);
    heap::counting = false;
    return heap::largest_block();
  }

  /// Zero if it took far longer than the threads' work would one after another.
  double time_on_one_core(std::int64_t calls, double call_ns, const Footprint& footprint) {
    constexpr double kAllowedSlowdown = 6;  // For two windows, and a core that is shared.
    OneCore confined(kLeastPauseNs + kAllowedSlowdown * footprint[Cost::kWorkingThreads] * call_ns *
                                         static_cast<double>(calls));
    floor_ = {};
    const double ns = std::min(take_window(calls).ns, take_window(calls).ns);
    return confined.release() ? ns : 0;
  }

  Device* device_;
  Clock* clock_;
  const PlainStep* step_;
  HelperFloor floor_;
};

}  // namespace

Footprint run_plain(Device& device, Clock& clock, const PlainStep& step, const PlainPlan& plan,
                    const Footprint& loaded) {
  Footprint footprint = loaded;
  PlainPass(device, clock, step).run(plan, footprint);
  return footprint;
}

}  // namespace perfgate
