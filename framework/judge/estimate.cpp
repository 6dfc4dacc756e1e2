#include "judge/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "judge/schedule.h"
#include "judge/summary.h"

namespace perfgate {
namespace {

/// From one day to another, a step moves by this much against its replay. Probes follow it less
/// closely, and add the second.
constexpr double kReplayDrift = 0.01;
constexpr double kProbeDrift = 0.025;
/// How far pairs scatter on a shared runner.
constexpr double kPairSpread = 0.015;
/// What is left between two builds of one source once their code has been moved about.
constexpr double kMovedDrift = 0.001;
/// A few processes can agree by chance, so the spread that is expected of them counts as this many
/// more.
constexpr double kPriorWeight = 3;
/// One process in some dozens is far slower, on either side of a pair alike. So a pair is clipped
/// at this many standard deviations, once there are enough to tell.
constexpr double kClippedSpreads = 3;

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
               VariancePart centre_error, double floor) {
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
      own.variance + centre_error.variance + square(floor) + sum_of_squares(drifts);
  const double uncertainty = square(own.variance) / own.degrees_of_freedom +
                             square(centre_error.variance) / centre_error.degrees_of_freedom;
  return {.value = level - centre,
          .standard_error = std::sqrt(total),
          .degrees_of_freedom = square(total) / uncertainty,  // Welch and Satterthwaite's.
          .processes = std::ssize(readings)};
}

}  // namespace

double drift_floor(double probe_share) {
  return std::hypot(kReplayDrift, kProbeDrift * probe_share);
}

Estimate estimate_change(const std::vector<Reading>& readings, const std::vector<double>& baseline,
                         double probe_share) {
  const auto recorded = static_cast<double>(baseline.size());
  const VariancePart spread{variance(baseline), recorded - 1};
  return weigh(readings, spread, mean(baseline), {spread.variance / recorded, recorded - 1},
               drift_floor(probe_share));
}

Estimate estimate_paired(std::vector<Reading> readings, double moved_share) {
  if (std::ssize(readings) >= kSecondTest) {
    std::vector<double> ratios(readings.size());
    std::ranges::transform(readings, ratios.begin(), &Reading::log_ratio);
    const double centre = central_mean(ratios);
    const double reach = kClippedSpreads * std::max(robust_spread(ratios), kPairSpread);
    for (Reading& reading : readings) {
      reading.log_ratio = std::clamp(reading.log_ratio, centre - reach, centre + reach);
    }
  }
  return weigh(readings, {square(kPairSpread), kPriorWeight}, 0, {},
               std::lerp(kLeastSpread, kMovedDrift, moved_share));
}

}  // namespace perfgate
