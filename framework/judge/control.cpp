#include "judge/control.h"

#include <algorithm>
#include <cmath>

#include "judge/summary.h"

namespace perfgate {
namespace {

/// Beside a neighbour that takes the cache, a step may depend on memory by this much more than its
/// quiet recording showed.
constexpr double kHiddenMemoryShare = 0.3;
/// A replay may stand for more of a step than it runs, such as an interpreter's part. That follows
/// a change in the replay's speed only to within this part of the change.
constexpr double kStandInSlope = 0.5;

/// The part of the step for which the replay only stands in.
double stand_in_share(const TimeBaseline& time, const Control& control) {
  const double share = share_of(control, series::kReplay);
  return share == 0 ? 0
                    : std::max(0.0, share - time.series_ns.at(series::kReplay) / time.step_ns());
}

}  // namespace

double share_of(const Control& control, const char* series_name) {
  const auto share = control.shares.find(series_name);
  return share == control.shares.end() ? 0 : share->second;
}

std::vector<double> predict(const Rounds& rounds, const TimeBaseline& time, const Shares& shares) {
  std::vector<double> predicted(rounds.at(series::kCase).size());
  for (const auto& [name, share] : shares) {
    const bool fixed = name == series::kFixed;
    const double weight = time.step_ns() * share / (fixed ? 1 : time.series_ns.at(name));
    for (std::size_t round = 0; round < predicted.size(); ++round) {
      predicted[round] += weight * (fixed ? 1 : rounds.at(name)[round]);
    }
  }
  return predicted;
}

double change_of(const std::vector<double>& predicted, const TimeBaseline& time) {
  return std::log(central_mean(predicted) / time.step_ns());
}

Reading read_against(const Rounds& rounds, const TimeBaseline& time, const Control& control) {
  const std::vector<double> predicted = predict(rounds, time, control.shares);
  Reading reading = read_pair(rounds.at(series::kCase), predicted);
  const double control_change = change_of(predicted, time);
  reading.log_ratio -= control.slope * control_change;
  reading.drifts.push_back(control.slope_error.value_or(kUnknownSlope) * control_change);
  reading.drifts.push_back(kStandInSlope * stand_in_share(time, control) * control_change);
  for (const auto& [name, error] : control.share_errors) {
    const double change = name == series::kFixed
                              ? 0
                              : std::log(central_mean(rounds.at(name)) / time.series_ns.at(name));
    reading.drifts.push_back(error * (change - control_change));
  }
  return reading;
}

Reading read_against_slowest_probe(const Rounds& rounds, const TimeBaseline& time) {
  Reading least = read_against(rounds, time, time.probes);
  const double most_memory =
      std::min(1.0, kHiddenMemoryShare + share_of(time.probes, series::kMemory));
  const auto allow_for = [&](const Shares& shares) {
    if (std::ranges::all_of(shares,
                            [&](auto& one) { return time.series_ns.contains(one.first); })) {
      least.log_ratio =
          std::min(least.log_ratio, read_against(rounds, time, {.shares = shares}).log_ratio);
    }
  };
  for (const char* probe : {series::kLatency, series::kArithmetic, series::kAllocation}) {
    for (const double memory : {0.0, most_memory}) {
      allow_for({{probe, 1 - memory}, {series::kMemory, memory}});
    }
  }
  for (const char* probe : series::kDeviceProbes) {
    allow_for({{probe, 1}});
  }
  return least;
}

Reading read_pair(const std::vector<double>& numerator, const std::vector<double>& denominator) {
  std::vector<double> log_ratios(numerator.size());
  std::ranges::transform(numerator, denominator, log_ratios.begin(),
                         [](double top, double bottom) { return std::log(top / bottom); });
  return {.log_ratio = central_mean(log_ratios),
          .sampling_variance = central_mean_variance(log_ratios)};
}

Remark describe_control(const Control& control) {
  std::vector<std::pair<std::string, double>> shares(control.shares.begin(), control.shares.end());
  std::ranges::stable_sort(shares, std::greater{}, &std::pair<std::string, double>::second);
  Remark remark{Remark::kShares};
  for (const auto& [name, share] : shares) {
    remark.names.push_back(name);
    remark.numbers.push_back(share);
  }
  return remark;
}

}  // namespace perfgate
