// The loss of many steps is the sum of theirs, whose distribution is a product of Fourier
// transforms. A transform cannot resolve chances under 1e-16 of the largest, so the distributions
// are first tilted by exp(tilt * loss), which moves the losses near ε to the middle.

#include "privacy/composition.h"

#include <ATen/ops/fft_irfft.h>
#include <ATen/ops/fft_rfft.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <bit>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <limits>

namespace dpnn::privacy {
namespace {

constexpr double kNotPrivate = std::numeric_limits<double>::infinity();
constexpr double kMostWindowPoints = 1 << 21;
/// The part of δ that is spent on the tails of single steps.
constexpr double kTailShare = 1e-6;
/// The window leaves out exp(-this) of the tilted distribution.
constexpr double kWindowExponent = 23;

class Composition {
 public:
  Composition(std::span<const Phase> phases, Neighbour neighbour, double tail, double spacing)
      : spacing_(spacing) {
    for (const Phase& phase : phases) {
      parts_.push_back(
          {discretise(phase, neighbour, tail, spacing), static_cast<double>(phase.steps)});
    }
  }

  /// Chooses the tilt, and gives the greatest loss that the transform must hold.
  double choose_window(double delta) {
    // At Chernoff's own tilt, a heavy tail would already outweigh the rest.
    tilt_ = 0.8 * least_bound(0, -std::log(delta)).first;
    // What wraps round from below, and what is left out above, must both be far under δ.
    return std::max(least_bound(tilt_, kWindowExponent).second,
                    (std::max(log_moment(tilt_), kWindowExponent) - std::log(delta)) / tilt_);
  }

  [[nodiscard]] double epsilon(double delta, double window) const {
    const auto size =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(window / spacing_) + 2));
    const at::Tensor tilted = tilted_sum(size);
    const double* const masses = tilted.const_data_ptr<double>();
    const double rounding =
        2 * std::max(-tilted.min().item<double>(), 0.0) + 1e-15 * tilted.max().item<double>();
    const double scale = log_moment(tilt_);

    // At the loss l, δ is `above` - `discounted`: the chance of each greater loss m, times 1 -
    // e^(l-m).
    double above = std::exp(scale - tilt_ * window - kWindowExponent);
    for (const auto& [distribution, steps] : parts_) {
      above += steps * distribution.infinite_mass;
    }
    if (above >= delta) {
      return kNotPrivate;
    }
    double discounted = 0;
    const double discount = std::exp(-spacing_);
    for (std::int64_t index = size - 1; index > 0; --index) {
      const double loss = static_cast<double>(index) * spacing_;
      const double mass =
          std::min((std::max(masses[index], 0.0) + rounding) * std::exp(scale - tilt_ * loss), 1.0);
      above += mass;
      discounted += mass;
      if (above - discounted * discount > delta) {
        return std::min(loss, loss + std::log((above - delta) / discounted));
      }
      discounted *= discount;
    }
    return 0;
  }

 private:
  struct Part {
    LossDistribution distribution;
    double steps;
  };

  [[nodiscard]] double log_moment(double tilt) const {
    double sum = 0;
    for (const auto& [distribution, steps] : parts_) {
      sum += steps * distribution.log_moment(tilt);
    }
    return sum;
  }

  /// Chernoff's bound on the loss that is passed with a chance of exp(-exponent) under a tilt,
  /// after the further tilt that gives it.
  [[nodiscard]] std::pair<double, double> least_bound(double tilt, double exponent) const {
    const double base = tilt == 0 ? 0 : log_moment(tilt);
    const auto bound = [&](double log_more) {
      const double more = std::exp(log_more);
      return (log_moment(tilt + more) - base + exponent) / more;
    };
    std::uintmax_t evaluations = 24;
    const auto [log_more, loss] = boost::math::tools::brent_find_minima(
        bound, std::log(1e-7 / spacing_), std::log(4 / spacing_), 8, evaluations);
    return {std::exp(log_more), loss};
  }

  /// Entry i is of the loss i * spacing. Losses outside the window wrap round, which only adds to
  /// δ.
  [[nodiscard]] at::Tensor tilted_sum(std::int64_t size) const {
    at::Tensor spectrum;
    for (const auto& [distribution, steps] : parts_) {
      const at::Tensor tilted = at::zeros({size}, at::kDouble);
      auto* const masses = tilted.data_ptr<double>();
      const double scale = distribution.log_moment(tilt_);
      for (std::size_t index = 0; index < distribution.masses.size(); ++index) {
        masses[(distribution.first + static_cast<std::int64_t>(index)) & (size - 1)] += std::exp(
            std::log(distribution.masses[index]) + tilt_ * distribution.loss(index) - scale);
      }
      const at::Tensor power = at::fft_rfft(tilted);
      // Most frequencies vanish in a high power, which is slow to compute.
      const double vanishing = std::exp(-160 / steps);
      for (auto& value : std::span(power.data_ptr<c10::complex<double>>(), power.numel())) {
        value = std::norm(value) <= vanishing ? c10::complex<double>() : std::pow(value, steps);
      }
      spectrum = spectrum.defined() ? spectrum.mul_(power) : power;
    }
    return at::fft_irfft(spectrum, size).contiguous();
  }

  std::vector<Part> parts_;
  double spacing_;
  double tilt_ = 0;
};

double epsilon_for(std::span<const Phase> phases, Neighbour neighbour, double delta) {
  double steps = 0;
  for (const Phase& phase : phases) {
    steps += static_cast<double>(phase.steps);
  }
  const double tail = kTailShare * delta / steps;
  double spacing = 0;
  for (const Phase& phase : phases) {
    spacing = std::max(spacing, suitable_spacing(phase, neighbour, tail));
  }
  // A coarser grid raises the losses a little, so it may take a few tries.
  for (int tries = 0; tries < 8; ++tries) {
    Composition composition(phases, neighbour, tail, spacing);
    const double window = composition.choose_window(delta);
    if (window / spacing + 2 < kMostWindowPoints) {
      return composition.epsilon(delta, window);
    }
    spacing = 1.2 * window / kMostWindowPoints;
  }
  return kNotPrivate;
}

}  // namespace

double composed_epsilon(std::span<const Phase> phases, double delta) {
  // Past these, the arithmetic would overflow. Less noise counts as none, and more as the most.
  constexpr double kLeastNoise = 1e-4;
  constexpr double kMostNoise = 1e8;
  TORCH_CHECK(delta >= 1e-100 && delta < 1, "dpnn: delta is ", delta,
              "; expected a number from 1e-100 to below 1");
  std::vector<Phase> spending;
  for (const auto& [rate, noise, steps] : phases) {
    TORCH_CHECK(rate >= 0 && rate <= 1, "dpnn: sample_rate is ", rate,
                "; expected a number from 0 to 1");
    TORCH_CHECK(noise >= 0 && std::isfinite(noise), "dpnn: noise_multiplier is ", noise,
                "; expected a finite number of at least 0");
    TORCH_CHECK(steps >= 0, "dpnn: steps is ", steps, "; expected 0 or more");
    if (rate > 0 && steps > 0) {
      spending.push_back({rate, std::min(noise, kMostNoise), steps});
    }
  }
  if (spending.empty()) {
    return 0;
  }
  if (std::ranges::min(spending, {}, &Phase::noise_multiplier).noise_multiplier < kLeastNoise) {
    return kNotPrivate;
  }
  constexpr double kRoundingMargin = 1 + 1e-6;
  return kRoundingMargin * std::max(epsilon_for(spending, Neighbour::kRemoved, delta),
                                    epsilon_for(spending, Neighbour::kAdded, delta));
}

}  // namespace dpnn::privacy
