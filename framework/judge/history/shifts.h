#pragma once

// Change points and drift in a series of measurements.

#include <cstddef>
#include <vector>

namespace perfgate {

/// The level goes from `before`, at the point `from`, to `after`, at the point `to`.
struct Shift {
  std::size_t from = 0;
  std::size_t to = 0;
  double before = 0;
  double after = 0;
  bool is_drift = false;  ///< Otherwise the two points are neighbours.
  double deviations = 0;  ///< Its size, in standard deviations of one point.
};

/// The values are logarithms, and their noise is taken to be at least `least_noise`.
std::vector<Shift> find_shifts(std::vector<double> values, double least_noise);

}  // namespace perfgate
