#pragma once

#include <cstdint>

namespace perfgate {

/// The value that Student's t exceeds with probability `tail`.
double t_critical(double tail, double degrees_of_freedom);
/// The same for a standard error that is known exactly.
double normal_critical(double tail);

struct Bounds {
  double low = 0;
  double high = 1;
};

/// The two-sided 95% Clopper-Pearson interval for a rate.
Bounds rate_bounds(std::int64_t hits, std::int64_t trials);

}  // namespace perfgate
