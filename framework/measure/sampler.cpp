#include "measure/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "io/error.h"
#include "judge/summary.h"
#include "measure/kernel_runs.h"

namespace perfgate {
namespace {

constexpr double kSliceNs = 1e6;
/// Threads that share a core take turns of several milliseconds, and one that has just woken goes
/// first. So most short slices would have no wait in them.
constexpr double kCrowdedSliceNs = 5e7;
constexpr double kHostProbeSliceNs = 1e5;
constexpr double kDeviceProbeSliceNs = 3e5;  // Beside this, its launch is small.
constexpr double kMaxIterations = 1e8;

/// Warm-up ends with the first window whose best slice beats the earlier ones by less than 2%.
constexpr double kWarmUpGain = 0.98;
constexpr int kWindowSlices = 2;
/// A slow call is a window by itself, and so moves by more from one to the next.
constexpr double kSlowWarmUpGain = 0.9;
constexpr double kUsualWindowSlices = 8;
/// For the first subject that runs on a GPU, whose clocks take tens of milliseconds to rise.
constexpr double kIdleGpuWindowSlices = 50;
constexpr int kMaxWindows = 100;

/// A neighbour's burst is mostly over in this time.
constexpr std::int64_t kMostStarvedNs = 1'000'000'000;
constexpr std::int64_t kStarvedPauseNs = 10'000'000;

constexpr double kLaunchBoundShare = 0.8;
/// Stands for a slice with no kernel in it, since times are compared as ratios.
constexpr double kNoKernelNs = 1e-6;
/// CUPTI 12.6 to 13.0 loses the first k kernels of a process's k-th trace. A process takes three at
/// most, and the rest allows for those that its test has taken.
constexpr int kThrowawayKernels = 64;

using enum Subject::Kind;

double slice_ns(const Subject& subject) {
  if (subject.kind == kStep) {
    return kSliceNs;
  }
  return subject.kind == kHostProbe ? kHostProbeSliceNs : kDeviceProbeSliceNs;
}

/// Spins until the lap is longer by that fraction. A wait for a core is taken out of the lap, and
/// so is made up for.
void lengthen(const Stopwatch& stopwatch, Clock& clock, double fraction) {
  const std::int64_t ran_ns = stopwatch.running_ns();
  const std::int64_t extra_ns = std::llround(static_cast<double>(ran_ns) * fraction);
  for (auto left = extra_ns; left > 0; left = ran_ns + extra_ns - stopwatch.running_ns()) {
    for (const std::int64_t until = clock.now_ns() + left; clock.now_ns() < until;) {
    }
  }
}

}  // namespace

std::int64_t Sampler::add(const std::string& name, Subject subject, std::int64_t preferred) {
  const auto [place, is_new] = entries_.try_emplace(name);
  Entry& entry = place->second;
  entry.subject = std::move(subject);
  if (is_new) {
    warm_up(entry);
  }
  entry.is_crowded = is_crowded(entry);
  const std::int64_t fitting = iterations_for(entry, entry.whole_ns);
  const bool usable = !runs_alone(entry.subject) && preferred > 0 && preferred / 8 <= fitting &&
                      fitting / 8 <= preferred;
  entry.iterations = usable ? preferred : fitting;
  return entry.iterations;
}

std::int64_t Sampler::iterations_for(const Entry& entry, double step_ns) const {
  if (runs_alone(entry.subject)) {
    return 1;
  }
  const double length_ns = entry.is_crowded ? kCrowdedSliceNs : slice_ns(entry.subject);
  return std::llround(std::clamp(length_ns / step_ns, 1.0, kMaxIterations));
}

bool Sampler::is_crowded(const Entry& entry) {
  const Subject& subject = entry.subject;
  if (subject.is_control || runs_alone(subject) || entry.whole_ns > kCrowdedSliceNs / 2 ||
      !clock_->crowd_outnumbers_cores()) {
    return false;
  }
  clock_->mark_crowd();
  const std::int64_t preempted_ns = clock_->preempted_ns();
  const std::int64_t batch = subject.before_each ? 1 : entry.iterations;
  const double calls = std::min(kCrowdedSliceNs / entry.whole_ns, kMaxIterations);
  for (std::int64_t left = std::llround(calls); left > 0; left -= batch) {
    if (subject.before_each) {
      subject.before_each();
    }
    subject.loop(batch);
  }
  device_->synchronize();
  return clock_->own_part_of(clock_->preempted_ns() - preempted_ns).lacks_cores;
}

bool Sampler::is_queued(const Subject& subject) const {
  return device_->asynchronous() && subject.kind != kHostProbe;
}

bool Sampler::runs_alone(const Subject& subject) const {
  // A trace of kernels has one stretch for each slice, and `before_each` must stay outside it.
  return subject.kind == kStep && (flush_cache_ || (subject.before_each && is_queued(subject)));
}

void Sampler::warm_up(Entry& entry) {
  if (entry.subject.is_warm && entry.subject.earlier_ns > kSlowCallNs) {
    entry.warm_ns = entry.whole_ns = entry.subject.earlier_ns;
    return;
  }
  const bool wakes_gpu = is_queued(entry.subject) && !std::exchange(gpu_is_awake_, true);
  const double window_ns =
      slice_ns(entry.subject) * (wakes_gpu ? kIdleGpuWindowSlices : kUsualWindowSlices);
  entry.warm_ns = entry.whole_ns = std::numeric_limits<double>::infinity();
  double earlier_ns =
      entry.subject.earlier_ns > kSlowCallNs ? entry.subject.earlier_ns : entry.warm_ns;
  for (int window = 0; window < kMaxWindows; ++window) {
    const std::int64_t start = clock_->now_ns();
    for (int slices = 0; slices < (entry.warm_ns > kSlowCallNs ? 1 : kWindowSlices) ||
                         static_cast<double>(clock_->now_ns() - start) < window_ns;
         ++slices) {
      const Slice slice = time_slice(entry);
      entry.warm_ns = std::min(entry.warm_ns, slice.host_ns);
      entry.whole_ns = std::min(entry.whole_ns, slice.whole_ns);
      entry.iterations = std::min(iterations_for(entry, slice.whole_ns), entry.iterations * 16);
    }
    const double gain = entry.warm_ns > kSlowCallNs ? kSlowWarmUpGain : kWarmUpGain;
    if (entry.warm_ns > std::exchange(earlier_ns, entry.warm_ns) * gain) {
      break;
    }
  }
}

Sampler::Slice Sampler::time_slice(Entry& entry, const Slowdown& slowdown) {
  const Subject& subject = entry.subject;
  if (subject.reset) {
    subject.reset();
  }
  if (entry.iterations > 1) {
    if (subject.before_each) {
      subject.before_each();
    }
    subject.loop(1);  // Brings back into the caches what the other subjects pushed out.
  }
  if (!subject.before_each) {
    return time_batch(entry, entry.iterations, slowdown);
  }
  const auto iterations = static_cast<double>(entry.iterations);
  const std::int64_t start = clock_->now_ns();
  Slice slice;
  for (std::int64_t call = 0; call < entry.iterations; ++call) {
    subject.before_each();
    const Slice one = time_batch(entry, 1, slowdown);
    for (const auto time : {&Slice::device_ns, &Slice::host_ns, &Slice::launch_ns,
                            &Slice::own_wait_ns, &Slice::starved_share}) {
      slice.*time += one.*time / iterations;
    }
    slice.clock_mhz = one.clock_mhz;
  }
  slice.whole_ns = static_cast<double>(clock_->now_ns() - start) / iterations;
  return slice;
}

Sampler::Slice Sampler::time_batch(Entry& entry, std::int64_t calls, const Slowdown& slowdown) {
  const Subject& subject = entry.subject;
  const bool queued = is_queued(subject);
  const bool slows_device = slowdown.fraction > 0 && queued && slowdown.kernel_ns != 0;
  const auto iterations = static_cast<double>(calls);
  double clock_mhz = 0;
  if (queued) {
    if (flush_cache_ && subject.kind == kStep) {
      device_->flush_cache();
    }
    device_->synchronize();
    clock_mhz = device_->read_clock_mhz();
  }

  const Stopwatch stopwatch(*device_, *clock_,
                            queued ? Stopwatch::Watch::kEvents : Stopwatch::Watch::kHostAlone);
  if (slows_device) {  // Ahead of the steps, it hides behind their launches as slower kernels do.
    device_->occupy(slowdown.fraction * slowdown.kernel_ns.value_or(entry.warm_ns) * iterations);
  }
  subject.loop(calls);
  if (slowdown.fraction > 0 && !slows_device) {
    lengthen(stopwatch, *clock_, slowdown.fraction);
  }
  Lap lap = stopwatch.stop();
  if (subject.is_control) {
    lap.device_ns -= lap.own_wait_ns;
    lap.host_ns -= lap.own_wait_ns;
    lap.helper_ns = 0;
  }
  if (subject.kind != kHostProbe) {  // A replay waits for its helpers as the step does.
    lap = entry.floor.raise(lap, iterations);
  }
  if (lap.told_ns) {
    *lap.told_ns *= 1 + slowdown.fraction;  // Its own clock has not seen the injected time.
    lap = lap.as_told();
  }
  if (queued) {
    clock_mhz = std::min(clock_mhz, device_->read_clock_mhz());
    throttle_.observe(clock_mhz);
  }
  const double host_ns = (subject.kind == kStep ? lap.host_ns : lap.device_ns) / iterations;
  return {.device_ns = lap.device_ns / iterations,
          .host_ns = host_ns,
          .launch_ns = lap.launch_ns / iterations,
          .clock_mhz = clock_mhz,
          .whole_ns = host_ns + lap.aside_ns / iterations,
          .own_wait_ns = lap.own_wait_ns / iterations,
          .starved_share = lap.is_starved ? 1.0 : 0.0};
}

bool Sampler::wait_for_cores(std::int64_t round_ns) {
  starved_ns_ += round_ns + kStarvedPauseNs;
  if (starved_ns_ > kMostStarvedNs) {
    return false;
  }
  clock_->sleep(kStarvedPauseNs);
  return true;
}

std::vector<Sampler::Round> Sampler::take_rounds(const SamplePlan& plan) {
  std::vector<std::string> order = plan.series;
  const auto kind_of = [&](const std::string& name) { return entries_.at(name).subject.kind; };
  std::erase_if(
      order, [&](const std::string& name) { return plan.kernels && kind_of(name) == kHostProbe; });
  const auto first_step = std::ranges::stable_partition(order, [&](const std::string& name) {
                            return kind_of(name) != kStep;
                          }).begin();
  std::vector<Round> rounds;
  std::int64_t deadline = clock_->now_ns() + std::llround(plan.seconds * 1e9);
  for (std::int64_t kept = 0; kept < plan.min_rounds || clock_->now_ns() < deadline;) {
    const std::int64_t start = clock_->now_ns();
    Round& round = rounds.emplace_back();
    for (const std::string& name : order) {
      Entry& entry = entries_.at(name);
      device_->push_range(name);
      const Slice slice = time_slice(entry, name == series::kCase ? plan.slowdown : Slowdown{});
      device_->pop_range();
      round.slices.emplace_back(name, slice);
      round.throttled |= is_queued(entry.subject) && throttle_.is_throttled(slice.clock_mhz);
      round.starved |= name == series::kCase && slice.starved_share > 0.5;
    }
    round.retaken = (round.throttled && throttle_.wait_to_retake(clock_->now_ns() - start)) ||
                    (round.starved && wait_for_cores(clock_->now_ns() - start));
    if (round.retaken) {
      deadline += clock_->now_ns() - start;
    } else {
      ++kept;
      std::reverse(first_step, order.end());  // ABBA: no subject always follows the same one.
    }
  }
  return rounds;
}

Timings Sampler::sample(const SamplePlan& plan) {
  for (const std::string& name : plan.series) {
    if (!entries_.contains(name)) {
      throw Error("asked to time \"" + name + "\", which was not prepared");
    }
  }
  if (plan.kernels) {
    return sample_kernels(plan);
  }
  std::vector<Round> rounds = take_rounds(plan);
  std::erase_if(rounds, [](const Round& round) { return round.retaken; });
  Timings timings;
  std::vector<double> launch_shares;
  for (const Round& round : rounds) {
    timings.throttled_rounds += round.throttled ? 1 : 0;
    timings.starved_rounds += round.starved ? 1 : 0;
    for (const auto& [name, slice] : round.slices) {
      timings.rounds[name].push_back(slice.device_ns);
      if (name == series::kCase) {
        timings.own_wait_shares.push_back(slice.own_wait_ns / slice.host_ns);
      }
      if (!device_->asynchronous()) {
        continue;
      }
      timings.host_rounds[name].push_back(slice.host_ns);
      if (name == series::kCase) {
        launch_shares.push_back(slice.launch_ns / slice.host_ns);
        timings.clocks_mhz.push_back(slice.clock_mhz);
      }
    }
  }
  if (entries_.contains(series::kCase)) {
    timings.slice_calls = entries_.at(series::kCase).iterations;
  }
  timings.launch_bound = !launch_shares.empty() && central_mean(launch_shares) > kLaunchBoundShare;
  return timings;
}

Timings Sampler::sample_kernels(const SamplePlan& plan) {
  std::vector<Round> rounds;
  std::vector<KernelRun> runs = device_->trace_kernels([&] {
    for (int kernel = 0; kernel < kThrowawayKernels; ++kernel) {
      device_->occupy(0);
    }
    rounds = take_rounds(plan);
  });
  const std::size_t slices = rounds.empty() ? 0 : rounds.size() * rounds.front().slices.size();
  const std::vector<DeviceWork> work = divide_trace(std::move(runs), slices);
  Timings timings;
  if (work.empty()) {
    return timings;
  }
  Profile& kernels = timings.kernels.emplace();
  auto next = work.begin();
  for (const Round& round : rounds) {
    for (const auto& [name, slice] : round.slices) {
      const DeviceWork& done = *next++;
      if (round.retaken) {
        continue;
      }
      const auto iterations = static_cast<double>(entries_.at(name).iterations);
      timings.kernel_rounds[name].push_back(std::max(done.busy_ns / iterations, kNoKernelNs));
      for (const auto& [kernel, ns] : name == series::kCase ? done.ns_by_kernel : Profile{}) {
        kernels[kernel] += ns;
      }
    }
  }
  std::erase_if(timings.kernel_rounds,
                [](const auto& entry) { return central_mean(entry.second) < 2 * kNoKernelNs; });
  if (!timings.kernel_rounds.contains(series::kCase)) {
    return {.kernels = Profile{}};
  }
  kernels = as_shares(std::move(kernels));
  return timings;
}

}  // namespace perfgate
