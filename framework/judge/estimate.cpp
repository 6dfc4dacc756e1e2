#include "judge/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "judge/distributions.h"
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
/// A reading or a spread is far from the expected one beyond this many standard deviations.
constexpr double kFarSpreads = 3;

double square(double value) { return value * value; }

double sum_of_squares(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

struct VariancePart {
  double variance = 0;
  double degrees_of_freedom = 1;
};

/// What is known before the readings are.
struct Prior {
  VariancePart spread;           ///< Of one undisturbed process.
  double weight = kPriorWeight;  ///< How many readings that counts as, beside their own scatter.
  double centre = 0;
  double centre_share = 0;  ///< The centre's variance, as a part of one process's.
  double floor = 0;
};

/// The readings' mean less the centre. `fitted` more numbers than that mean have come from them.
Estimate weigh(const std::vector<Reading>& readings, const Prior& prior, double fitted = 0) {
  const VariancePart& expected = prior.spread;
  const VariancePart centre_error{expected.variance * prior.centre_share,
                                  expected.degrees_of_freedom};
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
  const double freedom = static_cast<double>(readings.size()) - 1 - fitted;
  double scatter = 0;
  for (const Reading& reading : readings) {
    scatter += weight_of(reading) * square(reading.log_ratio - level);
  }
  const double scale = (prior.weight + scatter) / (prior.weight + freedom);
  const VariancePart own{scale / weights, expected.degrees_of_freedom + freedom};

  const double total =
      own.variance + centre_error.variance + square(prior.floor) + sum_of_squares(drifts);
  const double uncertainty = square(own.variance) / own.degrees_of_freedom +
                             square(centre_error.variance) / centre_error.degrees_of_freedom;
  const double share = 1 / static_cast<double>(readings.size()) + prior.centre_share;
  return {.value = level - prior.centre,
          .standard_error = std::sqrt(total),
          .degrees_of_freedom = square(total) / uncertainty,  // Welch and Satterthwaite's.
          .processes = std::ssize(readings),
          .drift = std::sqrt(sum_of_squares(drifts)),
          .widest_error = std::log(kGrossChange) * std::sqrt(share)};
}

std::vector<double> ratios_of(const std::vector<Reading>& readings) {
  std::vector<double> ratios(readings.size());
  std::ranges::transform(readings, ratios.begin(), &Reading::log_ratio);
  return ratios;
}

/// Some processes are far slower than the rest, on either side of a pair alike. This gives Huber's
/// pseudo-values, whose mean and scatter are those of an estimate that such pairs cannot pull.
void clip(std::vector<Reading>& readings) {
  const std::vector<double> ratios = ratios_of(readings);
  const double centre = central_mean(ratios);
  const double reach = kFarSpreads * std::max(robust_spread(ratios), kLeastSpread);
  // It is no accident if a pair reads no change. The others may be the ones that are off.
  const double low = std::min(centre - reach, 0.0);
  const double high = std::max(centre + reach, 0.0);
  const auto within =
      std::ranges::count_if(ratios, [&](double one) { return low <= one && one <= high; });
  const double stretch = static_cast<double>(ratios.size()) / static_cast<double>(within);
  for (Reading& reading : readings) {
    reading.log_ratio = centre + stretch * (std::clamp(reading.log_ratio, low, high) - centre);
  }
}

/// Caches and predictors can favour a side by several percent for its place in the order. That
/// cancels in the mean, and so is no part of its error. False if there was only one order.
bool remove_order(std::vector<Reading>& readings) {
  std::array<std::vector<double>, 2> by_order;
  for (const Reading& reading : readings) {
    by_order.at(reading.is_reversed ? 1 : 0).push_back(reading.log_ratio);
  }
  if (by_order[0].empty() || by_order[1].empty()) {
    return false;
  }
  const double favour = (mean(by_order[1]) - mean(by_order[0])) / 2;
  for (Reading& reading : readings) {
    reading.log_ratio += reading.is_reversed ? -favour : favour;
  }
  return true;
}

}  // namespace

double Estimate::margin(double tail) const {
  // Student's t allows for any scatter that a few processes may have hidden by chance, however
  // wide. From three of them it would leave even a tenfold slowdown in doubt.
  return std::min(t_critical(tail, degrees_of_freedom) * standard_error,
                  normal_critical(tail) * (standard_error + widest_error));
}

double drift_floor(double probe_share) {
  return std::hypot(kReplayDrift, kProbeDrift * probe_share);
}

Estimate estimate_change(const std::vector<Reading>& readings, const std::vector<double>& baseline,
                         double probe_share) {
  const auto recorded = static_cast<double>(baseline.size());
  const VariancePart spread{variance(baseline), recorded - 1};
  return weigh(readings, {.spread = spread,
                          .centre = mean(baseline),
                          .centre_share = 1 / recorded,
                          .floor = drift_floor(probe_share)});
}

Estimate estimate_paired(std::vector<Reading> readings, double moved_share) {
  if (std::ssize(readings) >= kSecondTest) {
    clip(readings);
  }
  // Fewer pairs of a step with two speeds may take turns by chance.
  const bool has_order = std::ssize(readings) >= kThirdTest && remove_order(readings);
  // Pairs that scatter far more than is expected have refuted that, and must speak for themselves.
  const double far = square(kFarSpreads * kPairSpread);
  const double weight = kPriorWeight * square(far / std::max(far, variance(ratios_of(readings))));
  return weigh(readings,
               {.spread = {square(kPairSpread), weight},
                .weight = weight,
                .floor = std::lerp(kLeastSpread, kMovedDrift, moved_share)},
               has_order ? 1 : 0);
}

}  // namespace perfgate
