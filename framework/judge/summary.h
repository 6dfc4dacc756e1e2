#pragma once

#include <span>
#include <vector>

namespace perfgate {

/// These need at least one value.
double mean(const std::vector<double>& values);
/// The mean of the middle half: as robust as a median against bursts, and steadier.
double central_mean(std::vector<double> values);
/// The least value that this fraction of them do not exceed.
double quantile(std::span<const double> values, double fraction);

/// The sample variance; zero for fewer than two values.
double variance(const std::vector<double>& values);
/// Stands for the standard deviation, and a few wild values do not move it.
double robust_spread(std::vector<double> values);
/// The sampling variance of central_mean(), from the winsorised values.
double central_mean_variance(std::vector<double> values);

std::vector<double> logs(std::vector<double> values);

/// A twentieth of a percent at worst, which is far under any threshold.
inline constexpr int kStoredDigits = 4;
double round_to_digits(double value, int significant_digits = kStoredDigits);

}  // namespace perfgate
