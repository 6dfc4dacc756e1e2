#include "measure/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/error.h"
#include "stats/summary.h"

namespace perfgate {
namespace {

constexpr double kSliceNs = 1e6;
constexpr double kProbeSliceNs = 1e5;
constexpr double kMaxIterations = 1e8;

/// Warm-up ends with the first window whose best slice beats the earlier ones by less than 2%.
constexpr double kWarmUpGain = 0.98;
constexpr int kWindowSlices = 2;
constexpr double kCpuWindowSlices = 8;
constexpr double kGpuWindowSlices = 50;  // A GPU's clocks take tens of milliseconds to rise.
constexpr int kMaxWindows = 100;

constexpr double kLaunchBoundShare = 0.8;

double slice_ns(const Subject& subject) { return subject.probe ? kProbeSliceNs : kSliceNs; }

}  // namespace

std::int64_t Sampler::add(const std::string& name, Subject subject, std::int64_t preferred) {
  Entry& entry = entries_[name] = {std::move(subject)};
  const std::int64_t fitting = iterations_for(entry, warm_up(entry));
  const bool usable = preferred > 0 && preferred / 8 <= fitting && fitting / 8 <= preferred;
  entry.iterations = usable ? preferred : fitting;
  return entry.iterations;
}

std::int64_t Sampler::iterations_for(const Entry& entry, double step_ns) const {
  if (flush_cache_ && !entry.subject.probe) {
    return 1;
  }
  return std::llround(std::clamp(slice_ns(entry.subject) / step_ns, 1.0, kMaxIterations));
}

double Sampler::warm_up(Entry& entry) {
  const bool on_gpu = device_->asynchronous() && !entry.subject.probe;
  const double window_ns = slice_ns(entry.subject) * (on_gpu ? kGpuWindowSlices : kCpuWindowSlices);
  double best_ns = std::numeric_limits<double>::infinity();
  for (int window = 0; window < kMaxWindows; ++window) {
    const double earlier_ns = best_ns;
    const std::int64_t start = clock_->now_ns();
    for (int slices = 0;
         slices < kWindowSlices || static_cast<double>(clock_->now_ns() - start) < window_ns;
         ++slices) {
      const double step_ns = time_slice(entry).host_ns;
      best_ns = std::min(best_ns, step_ns);
      entry.iterations = std::min(iterations_for(entry, step_ns), entry.iterations * 16);
    }
    if (best_ns > earlier_ns * kWarmUpGain) {
      break;
    }
  }
  return best_ns;
}

Sampler::Slice Sampler::time_slice(const Entry& entry, double slowdown) {
  const Subject& subject = entry.subject;
  const bool queued = device_->asynchronous() && !subject.probe;
  if (subject.reset) {
    subject.reset();
  }
  if (entry.iterations > 1) {
    subject.loop(1);  // Brings back into the caches what the other subjects pushed out.
  }
  if (queued) {
    if (flush_cache_) {
      device_->flush_cache();
    }
    device_->synchronize();
  }

  const std::int64_t outer_start = clock_->now_ns();
  const std::int64_t preempted_before = clock_->preempted_ns();
  const std::int64_t start = clock_->now_ns();
  if (queued) {
    device_->mark_start();
  }
  subject.loop(entry.iterations);
  const std::int64_t launched = clock_->now_ns();
  if (slowdown > 0) {
    spin_in_proportion(start, preempted_before, slowdown);
  }
  if (queued) {
    device_->mark_stop();
    device_->synchronize();
  }
  std::int64_t host_ns = (queued || slowdown > 0 ? clock_->now_ns() : launched) - start;

  // A GPU works on while its host is pre-empted, so only a CPU's time can be corrected. The wait
  // may have fallen just outside the inner readings, so it comes off the outer ones.
  const std::int64_t preempted = clock_->preempted_ns() - preempted_before;
  if (preempted > 0 && !queued) {
    host_ns = std::min(host_ns, clock_->now_ns() - outer_start - preempted);
  }
  const auto per_iteration = [&](auto nanoseconds) {
    return std::max(static_cast<double>(nanoseconds), 1.0) / static_cast<double>(entry.iterations);
  };
  return {.device_ns = queued ? per_iteration(device_->marked_ns()) : per_iteration(host_ns),
          .host_ns = per_iteration(host_ns),
          .launch_ns = per_iteration(launched - start)};
}

void Sampler::spin_in_proportion(std::int64_t start_ns, std::int64_t preempted_before_ns,
                                 double slowdown) {
  device_->synchronize();
  const std::int64_t preempted = clock_->preempted_ns() - preempted_before_ns;
  const std::int64_t now = clock_->now_ns();
  const auto until = now + std::llround(static_cast<double>(now - start_ns - preempted) * slowdown);
  while (clock_->now_ns() < until) {
  }
}

Timings Sampler::sample(const SamplePlan& plan) {
  std::vector<std::string> order = plan.series;
  for (const std::string& name : order) {
    if (!entries_.contains(name)) {
      throw Error("asked to time \"" + name + "\", which was not prepared");
    }
  }
  const auto first_subject = std::ranges::stable_partition(order, [&](const std::string& name) {
                               return entries_.at(name).subject.probe;
                             }).begin();
  Timings timings;
  std::vector<double> launch_shares;
  const std::int64_t deadline = clock_->now_ns() + std::llround(plan.seconds * 1e9);
  for (std::int64_t round = 0; round < plan.min_rounds || clock_->now_ns() < deadline; ++round) {
    for (const std::string& name : order) {
      const bool is_case = name == series::kCase;
      device_->push_range(name);
      const Slice slice = time_slice(entries_.at(name), is_case ? plan.slowdown : 0);
      device_->pop_range();
      timings.rounds[name].push_back(slice.device_ns);
      if (device_->asynchronous()) {
        timings.host_rounds[name].push_back(slice.host_ns);
        if (is_case) {
          launch_shares.push_back(slice.launch_ns / slice.host_ns);
        }
      }
    }
    std::reverse(first_subject, order.end());  // ABBA: no subject always follows the same one.
  }
  timings.launch_bound = !launch_shares.empty() && central_mean(launch_shares) > kLaunchBoundShare;
  return timings;
}

}  // namespace perfgate
