#include "judge/cache_loss.h"

#include <algorithm>
#include <optional>

#include "judge/control.h"
#include "judge/rules.h"
#include "judge/summary.h"
#include "judge/trust.h"

namespace perfgate {
namespace {

/// A fit may give any step this share of the memory probe.
constexpr double kAnyStepsShare = 0.3;
/// The most that is lost for each part beyond it. A step with 0.8 has run 2.5 times as long.
constexpr double kLossByShare = 3;

/// How much more the curve has slowed at its worst than the memory probe has. The step's data may
/// be of any size.
std::optional<double> curve_over_probe(const Process& process, const TimeBaseline& time) {
  const auto probe = process.controlled.rounds.find(series::kMemory);
  const std::vector<double>& now = process.cache_curve_ns;
  if (now.empty() || probe == process.controlled.rounds.end()) {
    return std::nullopt;
  }
  const double probe_ns = time.series_ns.at(series::kMemory);
  // At best, every size that fits the last cache was as fast as the probe.
  const std::vector<double> before =
      time.cache_curve_ns.empty() ? std::vector(now.size() - 1, probe_ns) : time.cache_curve_ns;
  double worst = 0;
  for (std::size_t size = 0; size < std::min(now.size(), before.size()); ++size) {
    worst = std::max(worst, now[size] / before[size]);
  }
  return std::max(1.0, worst * probe_ns / central_mean(probe->second));
}

/// Its slow rounds over its fast ones, in all those processes together.
double swing_of(Processes processes, Timings Process::* timings, const char* series_name) {
  constexpr double kOddShare = 0.05;  // Of the rounds, at each end.
  std::vector<double> times;
  for (const Process& process : processes) {
    const Rounds& rounds = (process.*timings).rounds;
    if (const auto found = rounds.find(series_name); found != rounds.end()) {
      times.insert(times.end(), found->second.begin(), found->second.end());
    }
  }
  return times.empty() ? 1 : quantile(times, 1 - kOddShare) / quantile(times, kOddShare);
}

}  // namespace

bool is_bound_by_memory(const Control& control) {
  return share_of(control, series::kMemory) > kAnyStepsShare;
}

bool wants_cache_curve(const Reference& reference) {
  return std::ranges::any_of(reference.clocks,
                             [](const auto& one) { return is_bound_by_memory(one.second.probes); });
}

std::vector<double> typical_cache_curve(Processes processes) {
  std::vector<std::vector<double>> by_size;
  for (const Process& process : processes) {
    by_size.resize(std::max(by_size.size(), process.cache_curve_ns.size()));
    for (std::size_t size = 0; size < process.cache_curve_ns.size(); ++size) {
      by_size[size].push_back(process.cache_curve_ns[size]);
    }
  }
  std::vector<double> curve;
  for (const std::vector<double>& times : by_size) {
    if (std::ssize(times) >= kSecondOpinion) {
      curve.push_back(round_to_digits(central_mean(times)));
    }
  }
  return curve;
}

double cache_loss(const TimeBaseline& time, const Control& control, Processes processes) {
  if (!is_bound_by_memory(control)) {
    return 0;
  }
  const double most = kLossByShare * (share_of(control, series::kMemory) - kAnyStepsShare);
  // A neighbour's burst can be over by the time that one process takes its curve.
  std::optional<double> worst;
  for (const Process& process : processes) {
    worst = std::max(worst, curve_over_probe(process, time));
  }
  return worst ? std::min(most, *worst * (1 + misjudgement(control)) - 1) : most;
}

double memory_swing(const Control& control, Processes processes, Processes others) {
  if (!is_bound_by_memory(control)) {
    return 1;
  }
  return std::max(swing_of(processes, &Process::controlled, series::kMemory),
                  swing_of(others, &Process::paired, series::kCase));
}

}  // namespace perfgate
