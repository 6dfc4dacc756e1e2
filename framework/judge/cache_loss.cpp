#include "judge/cache_loss.h"

#include <algorithm>
#include <optional>

#include "judge/control.h"
#include "judge/schedule.h"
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
  const std::size_t sizes = std::min(process.cache_curve_ns.size(), time.cache_curve_ns.size());
  if (sizes == 0 || probe == process.controlled.rounds.end()) {
    return std::nullopt;
  }
  double worst = 0;
  for (std::size_t size = 0; size < sizes; ++size) {
    worst = std::max(worst, process.cache_curve_ns[size] / time.cache_curve_ns[size]);
  }
  return std::max(1.0, worst * time.series_ns.at(series::kMemory) / central_mean(probe->second));
}

}  // namespace

bool is_bound_by_memory(const Control& control) {
  return share_of(control, series::kMemory) > kAnyStepsShare;
}

bool has_cache_curve(const Reference& reference) {
  return std::ranges::any_of(reference.clocks,
                             [](const auto& one) { return !one.second.cache_curve_ns.empty(); });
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
    if (std::ssize(times) >= kFirstTest) {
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

}  // namespace perfgate
