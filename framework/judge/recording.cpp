#include "judge/recording.h"

#include <algorithm>
#include <cmath>

#include "judge/cache_loss.h"
#include "judge/clock_trial.h"
#include "judge/control_fit.h"
#include "judge/costs.h"
#include "judge/processes.h"
#include "judge/summary.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

/// Fewer say too little of how far processes scatter, which every later check relies on.
constexpr std::int64_t kRecordedProcesses = 10;
constexpr std::int64_t kMostProcesses = 48;
/// A baseline's standard error is to be under the threshold divided by this. A large suite confirms
/// a slowdown at about four standard errors, of which today's processes and drift take their parts.
constexpr double kErrorsInThreshold = 14;

void fit_times(const std::vector<Timings>& processes, Baseline& baseline) {
  const std::vector<Rounds> by_host = rounds_by(processes, &Timings::host_rounds);
  DevicePart device;
  if (!by_host.empty()) {
    baseline.kernels = average_kernels(processes);
    baseline.gpu_clock_mhz = typical_clock_mhz(processes);
    std::optional<double> busy;
    if (const auto by_kernel = rounds_by(processes, &Timings::kernel_rounds);
        by_kernel.size() > 1) {
      baseline.kernel_time = fit_time_baseline(by_kernel, {1, 1, 1});
      busy = baseline.kernel_time->step_ns() / central_mean(process_times(by_host, series::kCase));
    } else if (baseline.kernels == Profile{}) {
      busy = 0;
    } else {
      baseline.kernels.reset();
    }
    const auto launch_bound = std::ranges::count(processes, true, &Timings::launch_bound);
    device = estimate_device_part(2 * launch_bound > std::ssize(processes), busy);
    baseline.host_time = fit_time_baseline(by_host, device);
  }
  baseline.time = fit_time_baseline(rounds_by(processes, &Timings::rounds), device);
}

auto& by_host_clock(auto& baseline) {
  return baseline.host_time ? *baseline.host_time : baseline.time;
}

bool has_curve(const Process& process) { return !process.cache_curve_ns.empty(); }

}  // namespace

Baseline summarise(Processes processes, const Policy& policy) {
  const std::vector<Timings> timings = timings_of(processes);
  Baseline baseline;
  fit_times(timings, baseline);
  const Control& probes = by_host_clock(baseline).probes;
  if (is_bound_by_memory(probes)) {
    baseline.time.cache_curve_ns = by_host_clock(baseline).cache_curve_ns =
        typical_cache_curve(processes);
  }
  baseline.memory = largest_memory(processes);
  baseline.call_summary =
      summarise_calls(processes, policy.threshold, memory_swing(probes, processes));
  baseline.costs = summarise_costs(processes);
  baseline.own_wait_share = own_wait_share(timings);
  baseline.profile = average_profile(processes);
  return baseline;
}

bool may_share_stalls_by_chance(Processes processes, double threshold) {
  constexpr double kNegligibleShare = 0.05;  // Of the threshold.
  return chance_share(watched_in(processes)) > kNegligibleShare * threshold;
}

bool wants_cache_curve(Processes processes) {
  // The first ones take it before any fit, so that no baseline lacks it. If a fit has asked for one
  // more, all the rest do, so that the curve meets the machine as the times do.
  if (std::ranges::count_if(processes, has_curve) != kSecondOpinion) {
    return true;
  }
  Baseline so_far;
  fit_times(timings_of(processes), so_far);
  return is_bound_by_memory(by_host_clock(so_far).probes);
}

double largest_error(const Baseline& baseline) {
  const bool is_blind =
      events_miss_the_work(&baseline.time, baseline.find_clock(metric::kHostTime));
  double largest = 0;
  for (const MetricKind& clock : clocks()) {
    const TimeBaseline* const time = baseline.find_clock(clock.name);
    if (time != nullptr && (time != &baseline.time || !is_blind)) {
      const std::vector<double>& ratios = time->control().ratios;
      largest =
          std::max(largest, std::sqrt(variance(logs(ratios)) / static_cast<double>(ratios.size())));
    }
  }
  return largest;
}

double wanted_error(const Baseline& baseline, const Policy& policy) {
  // An error of under half the drift would be lost in it.
  return std::max(policy.threshold / kErrorsInThreshold,
                  drift_floor(baseline.time.control().probe_share()) / 2);
}

bool is_precise(const Baseline& baseline, const Policy& policy) {
  return policy.advisory || (baseline.call_summary && !baseline.call_summary->is_steady()) ||
         largest_error(baseline) < wanted_error(baseline, policy);
}

bool is_recorded(Processes processes, const Policy& policy, bool could_go_on) {
  const std::int64_t timed = std::ssize(timings_of(processes));
  if (std::ssize(processes) >= kMostProcesses || (timed >= kFirstTest && !could_go_on)) {
    return true;
  }
  if (timed < kRecordedProcesses) {
    return false;
  }
  return is_precise(summarise(processes, policy), policy);
}

}  // namespace perfgate
