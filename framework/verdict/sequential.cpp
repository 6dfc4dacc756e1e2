#include "verdict/sequential.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "stats/distributions.h"
#include "stats/summary.h"

namespace perfgate {
namespace {

/// A case can be confirmed worse or better only after these numbers of processes, or when its time
/// runs out, which uses the next look early. Each look gets an equal part of the false alarms.
constexpr std::array<std::int64_t, 4> kLooks{3, 6, 12, 24};
/// The chance, at one look, of passing a slowdown of exactly the threshold.
constexpr double kMissRate = 0.01;
constexpr double kDetectablePower = 0.8;

/// Error that all of today's processes share, so that it never averages out: a floor, and a part
/// of however far the machine is from the speed it was recorded at.
constexpr double kDriftFloor = 0.004;
constexpr double kDriftPerDisturbance = 0.03;

/// The expected spread between processes counts as this many degrees of freedom against the spread
/// seen today.
constexpr double kPriorWeight = 3;
constexpr double kPairedPriorSpread = 0.02;

double square(double value) { return value * value; }

std::vector<double> column(const std::vector<Reading>& readings, double Reading::*member) {
  std::vector<double> values(readings.size());
  std::ranges::transform(readings, values.begin(), member);
  return values;
}

struct VariancePart {
  double variance;
  double degrees_of_freedom;
};

/// The variance of the readings' mean, given the variance expected of one.
VariancePart variance_of_mean(const std::vector<Reading>& readings, VariancePart expected) {
  const auto count = static_cast<double>(readings.size());
  const double prior =
      std::max(expected.variance, mean(column(readings, &Reading::sampling_variance)));
  const double seen = variance(column(readings, &Reading::log_ratio));
  const double blended = (kPriorWeight * prior + (count - 1) * seen) / (kPriorWeight + count - 1);
  return {blended / count, expected.degrees_of_freedom + count - 1};
}

/// Adds up independent errors, with Welch-Satterthwaite degrees of freedom.
Estimate combine(const std::vector<Reading>& readings, double centre,
                 const std::vector<VariancePart>& parts) {
  double total = square(kDriftFloor) +
                 square(kDriftPerDisturbance * mean(column(readings, &Reading::disturbance)));
  double uncertainty = 0;
  for (const VariancePart& part : parts) {
    total += part.variance;
    uncertainty += square(part.variance) / part.degrees_of_freedom;
  }
  constexpr double kMaxDegrees = 1000;
  return {.value = mean(column(readings, &Reading::log_ratio)) - centre,
          .standard_error = std::sqrt(total),
          .degrees_of_freedom = square(total) / std::max(uncertainty, square(total) / kMaxDegrees),
          .processes = std::ssize(readings)};
}

double margin(const Estimate& estimate, double tail) {
  return t_critical(tail, estimate.degrees_of_freedom) * estimate.standard_error;
}

double confirming_margin(const Estimate& estimate, const TimeTest& test) {
  return margin(estimate, test.false_alarms / kLooks.size());
}

bool may_confirm(const Estimate& estimate, const TimeTest& test) {
  return std::ranges::count(kLooks, estimate.processes) > 0 ||
         (test.last_look && estimate.processes >= 2);
}

/// The lower end confirms a slowdown, and the upper end rules one out.
Metric describe(const Estimate& estimate, const TimeTest& test) {
  return {.verdict = Verdict::kInconclusive,
          .ratio = std::exp(estimate.value),
          .low = std::exp(estimate.value - confirming_margin(estimate, test)),
          .high = std::exp(estimate.value + margin(estimate, kMissRate)),
          .threshold = test.threshold};
}

}  // namespace

Estimate estimate_change(const std::vector<Reading>& readings,
                         const std::vector<double>& baseline) {
  const auto recorded = static_cast<double>(baseline.size());
  const VariancePart spread{variance(baseline), recorded - 1};
  return combine(readings, mean(baseline),
                 {variance_of_mean(readings, spread), {spread.variance / recorded, recorded - 1}});
}

Estimate estimate_paired(const std::vector<Reading>& readings) {
  return combine(readings, 0,
                 {variance_of_mean(readings, {square(kPairedPriorSpread), kPriorWeight})});
}

std::int64_t max_processes(bool strict) { return kLooks[kLooks.size() - (strict ? 1 : 2)]; }

Metric decide_time(const Estimate& estimate, const TimeTest& test) {
  Metric metric = describe(estimate, test);
  const double half = std::log1p(test.threshold / 2);
  const double confirming = confirming_margin(estimate, test);
  metric.detectable =
      std::expm1(std::max(half, confirming) + margin(estimate, 1 - kDetectablePower));

  // An estimate near half the threshold could fall on either side, so it waits for the last look.
  const double size = std::abs(estimate.value);
  const bool confirmed = may_confirm(estimate, test) && size > confirming &&
                         size > half + (test.last_look ? 0 : estimate.standard_error);
  const bool ruled_out = *metric.high < 1 + test.threshold;
  const bool may_yet_improve = estimate.value < -half && estimate.processes < kLooks.front();
  if (confirmed) {
    metric.verdict = estimate.value > 0 ? Verdict::kRegressed : Verdict::kImproved;
  } else if (ruled_out && (test.last_look || (estimate.value < half && !may_yet_improve))) {
    metric.verdict = Verdict::kPass;
  }
  return metric;
}

Metric decide_limit(const Estimate& estimate, const TimeTest& test) {
  Metric metric = describe(estimate, test);
  if (*metric.ratio <= 1 + test.threshold) {
    metric.verdict = Verdict::kPass;
  } else if (may_confirm(estimate, test) && *metric.low > 1 + test.threshold) {
    metric.verdict = Verdict::kRegressed;
  }
  return metric;
}

}  // namespace perfgate
