#include "judge/summary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/text.h"

namespace perfgate {

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double central_mean(std::vector<double> values) {
  std::ranges::sort(values);
  const auto cut = (std::ssize(values) + 1) / 4;
  return mean({values.begin() + cut, values.end() - cut});
}

double quantile(std::span<const double> values, double fraction) {
  std::vector<double> sorted(values.begin(), values.end());
  const auto rank = std::llround(std::ceil(fraction * static_cast<double>(values.size())));
  std::ranges::nth_element(sorted, sorted.begin() + rank - 1);
  return sorted[rank - 1];
}

double variance(const std::vector<double>& values) {
  if (values.size() < 2) {
    return 0;
  }
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) {
    squares += (value - centre) * (value - centre);
  }
  return squares / static_cast<double>(values.size() - 1);
}

double robust_spread(std::vector<double> values) {
  constexpr double kDeviationsInMedian = 1.4826;  // For a normal distribution.
  const double centre = central_mean(values);
  for (double& value : values) {
    value = std::abs(value - centre);
  }
  return kDeviationsInMedian * quantile(values, 0.5);
}

double central_mean_variance(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t cut = (values.size() + 1) / 4;
  const double low = values[cut];
  const double high = values[values.size() - 1 - cut];
  for (double& value : values) {
    value = std::clamp(value, low, high);
  }
  const auto kept = static_cast<double>(values.size() - 2 * cut);
  return variance(values) * static_cast<double>(values.size()) / (kept * kept);
}

std::vector<double> logs(std::vector<double> values) {
  for (double& value : values) {
    value = std::log(value);
  }
  return values;
}

double round_to_digits(double value, int significant_digits) {
  return parse_number<double>(fmt::format("{:.{}g}", value, significant_digits)).value_or(value);
}

}  // namespace perfgate
