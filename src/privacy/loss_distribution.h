#pragma once

// The privacy loss of one step of the subsampled Gaussian mechanism, on a grid.

#include <cstdint>
#include <vector>

namespace dpnn::privacy {

/// Steps with the same settings.
struct Phase {
  double sample_rate = 0;
  double noise_multiplier = 0;
  std::int64_t steps = 0;
};

enum class Neighbour : std::uint8_t { kRemoved, kAdded };

struct LossDistribution {
  double spacing = 0;
  std::int64_t first = 0;  ///< masses[i] is the chance of the loss (first + i) * spacing.
  std::vector<double> masses{};
  double infinite_mass = 0;

  [[nodiscard]] double loss(std::size_t index) const {
    return static_cast<double>(first + static_cast<std::int64_t>(index)) * spacing;
  }
  /// log E[exp(tilt * loss)], over the finite losses.
  [[nodiscard]] double log_moment(double tilt) const;
};

/// A spacing that adds little to the loss's variance, and needs no more points than are quick.
double suitable_spacing(const Phase& phase, Neighbour neighbour, double tail);

/// Each loss is split between the two points around it, so that δ is exact at the points and too
/// high between them (Doroshenko et al., "Connect the Dots", 2022). Beyond a chance of `tail` on
/// either side, losses are rounded up.
LossDistribution discretise(const Phase& phase, Neighbour neighbour, double tail, double spacing);

}  // namespace dpnn::privacy
