#include "judge/sequential.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "judge/distributions.h"
#include "judge/summary.h"

namespace perfgate {
namespace {

/// A case can be confirmed worse or better only at one of these, or when its time runs out, which
/// uses the next one early.
struct InterimTest {
  std::int64_t processes = 0;
  double share_of_false_alarms = 0;
};
/// A few processes in a row can all meet one odd neighbour, so the early tests ask for more.
constexpr std::array<InterimTest, 5> kInterimTests{
    {{3, 0.05}, {6, 0.1}, {12, 0.25}, {24, 0.45}, {48, 0.15}}};
/// Doubled once or twice, it still ends on a test.
constexpr std::int64_t kUsualProcesses = 12;
/// The chance, at one test, of passing a slowdown of exactly the threshold.
constexpr double kMissRate = 0.01;
constexpr double kIntervalTail = 0.025;
constexpr double kDetectablePower = 0.8;

/// The least error that all of today's processes are taken to share: against a baseline, and
/// between two live subjects, which meet the same machine.
constexpr double kStoredDriftFloor = 0.01;
constexpr double kPairedDriftFloor = 0.003;
/// Probes follow a step less closely than its replay does, and add this.
constexpr double kProbeDriftFloor = 0.025;
/// No process is taken to be more precise than this, however well a few have agreed.
constexpr double kLeastSpread = 0.003;

/// The expected spread between processes counts as this many degrees of freedom against the spread
/// seen today.
constexpr double kPriorWeight = 3;
constexpr double kPairedPriorSpread = 0.015;

double square(double value) { return value * value; }

double sum_of_squares(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

struct VariancePart {
  double variance = 0;
  double degrees_of_freedom = 1;
};

/// The readings' mean less `centre`. `expected` is the variance of one undisturbed process, and
/// `centre_error` that of the centre.
Estimate weigh(const std::vector<Reading>& readings, VariancePart expected, double centre,
               VariancePart centre_error, double drift_floor) {
  // A process that was noisy, or far from the recorded conditions, counts for less.
  const auto weight_of = [&](const Reading& reading) {
    return 1 / (std::max({expected.variance, reading.sampling_variance, square(kLeastSpread)}) +
                sum_of_squares(reading.drifts));
  };
  double weights = 0;
  double level = 0;
  for (const Reading& reading : readings) {
    weights += weight_of(reading);
    level += weight_of(reading) * reading.log_ratio;
  }
  level /= weights;
  std::vector<double> drifts(readings.front().drifts.size());
  for (const Reading& reading : readings) {
    for (std::size_t source = 0; source < drifts.size(); ++source) {
      drifts[source] += weight_of(reading) / weights * reading.drifts.at(source);
    }
  }

  // The weights say how far the readings should scatter. Their real scatter corrects that.
  const auto count = static_cast<double>(readings.size());
  double scatter = 0;
  for (const Reading& reading : readings) {
    scatter += weight_of(reading) * square(reading.log_ratio - level);
  }
  const double scale = (kPriorWeight + scatter) / (kPriorWeight + count - 1);
  const VariancePart own{scale / weights, expected.degrees_of_freedom + count - 1};

  const double total =
      own.variance + centre_error.variance + square(drift_floor) + sum_of_squares(drifts);
  const double uncertainty = square(own.variance) / own.degrees_of_freedom +
                             square(centre_error.variance) / centre_error.degrees_of_freedom;
  constexpr double kMaxDegrees = 1000;  // They are Welch and Satterthwaite's.
  return {.value = level - centre,
          .standard_error = std::sqrt(total),
          .degrees_of_freedom = std::min(square(total) / uncertainty, kMaxDegrees),
          .processes = std::ssize(readings)};
}

double margin(const Estimate& estimate, double tail) {
  return t_critical(tail, estimate.degrees_of_freedom) * estimate.standard_error;
}

double confirming_margin(const Estimate& estimate, const TimeTest& test) {
  const auto* const next =
      std::ranges::lower_bound(kInterimTests.begin(), std::prev(kInterimTests.end()),
                               estimate.processes, {}, &InterimTest::processes);
  return margin(estimate, test.false_alarms * next->share_of_false_alarms);
}

bool may_confirm(const Estimate& estimate, const TimeTest& test) {
  return std::ranges::count(kInterimTests, estimate.processes, &InterimTest::processes) > 0 ||
         (test.final_test && estimate.processes >= 2);
}

/// The interval is for the reader. Verdicts have margins of their own.
Metric describe(const Estimate& estimate, const TimeTest& test) {
  return {.verdict = Verdict::kInconclusive,
          .ratio = std::exp(estimate.value),
          .low = std::exp(estimate.value - margin(estimate, kIntervalTail)),
          .high = std::exp(estimate.value + margin(estimate, kIntervalTail)),
          .threshold = test.threshold};
}

}  // namespace

Estimate estimate_change(const std::vector<Reading>& readings, const std::vector<double>& baseline,
                         double probe_share) {
  const auto recorded = static_cast<double>(baseline.size());
  const VariancePart spread{variance(baseline), recorded - 1};
  return weigh(readings, spread, mean(baseline), {spread.variance / recorded, recorded - 1},
               std::hypot(kStoredDriftFloor, kProbeDriftFloor * probe_share));
}

Estimate estimate_paired(std::vector<Reading> readings) {
  // One process in some dozens is far slower, on either side alike, so clipping favours neither.
  constexpr std::size_t kLeastClipped = 6;
  constexpr double kClippedSpreads = 3;
  if (readings.size() >= kLeastClipped) {
    std::vector<double> ratios(readings.size());
    std::ranges::transform(readings, ratios.begin(), &Reading::log_ratio);
    const double centre = central_mean(ratios);
    const double reach = kClippedSpreads * std::max(robust_spread(ratios), kPairedPriorSpread);
    for (Reading& reading : readings) {
      reading.log_ratio = std::clamp(reading.log_ratio, centre - reach, centre + reach);
    }
  }
  return weigh(readings, {square(kPairedPriorSpread), kPriorWeight}, 0, {}, kPairedDriftFloor);
}

std::int64_t max_processes(bool strict, bool suspect) {
  return kUsualProcesses * (strict ? 2 : 1) * (suspect ? 2 : 1);
}

Metric decide_time(const Estimate& estimate, const TimeTest& test) {
  Metric metric = describe(estimate, test);
  const double half = std::log1p(test.threshold / 2);
  const double confirming = confirming_margin(estimate, test);
  metric.detectable =
      std::expm1(std::max(half, confirming) + margin(estimate, 1 - kDetectablePower));

  // An estimate near half the threshold could fall on either side, so it waits for the final test.
  const double size = std::abs(estimate.value);
  const bool confirmed = may_confirm(estimate, test) && size > confirming &&
                         size > half + (test.final_test ? 0 : estimate.standard_error);
  const bool ruled_out = estimate.value + margin(estimate, kMissRate) < std::log1p(test.threshold);
  const bool may_yet_improve =
      estimate.value < -half && estimate.processes < kInterimTests.front().processes;
  if (confirmed) {
    metric.verdict = estimate.value > 0 ? Verdict::kRegressed : Verdict::kImproved;
  } else if (ruled_out && (test.final_test || (estimate.value < half && !may_yet_improve))) {
    metric.verdict = Verdict::kPass;
  }
  return metric;
}

Metric decide_limit(const Estimate& estimate, const TimeTest& test) {
  Metric metric = describe(estimate, test);
  if (*metric.ratio <= 1 + test.threshold) {
    metric.verdict = Verdict::kPass;
  } else if (may_confirm(estimate, test) &&
             estimate.value - confirming_margin(estimate, test) > std::log1p(test.threshold)) {
    metric.verdict = Verdict::kRegressed;
  }
  return metric;
}

}  // namespace perfgate
