#include "privacy/loss_distribution.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace dpnn::privacy {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

/// Of a standard normal value. The smaller tail is used, which keeps its precision.
double chance_between(double low, double high) {
  const auto above = [](double value) { return std::erfc(value / std::numbers::sqrt2) / 2; };
  return low > 0 ? above(low) - above(high) : above(-high) - above(-low);
}

/// The output x is N(0, σ²) without the sample, and with it has a mean of 1 at the sample rate.
class Mechanism {
 public:
  Mechanism(const Phase& phase, Neighbour neighbour)
      : rate_(phase.sample_rate),
        sigma_(phase.noise_multiplier),
        removed_(neighbour == Neighbour::kRemoved) {}

  /// The least and greatest loss, but for a chance of `tail` each.
  [[nodiscard]] std::pair<double, double> range(double tail) const {
    const double reach = sigma_ * std::sqrt(-2 * std::log(tail));
    return removed_ ? std::pair(log_ratio(-reach), log_ratio(1 + reach))
                    : std::pair(-log_ratio(reach), -log_ratio(-reach));
  }

  /// The chances of a loss between these two, under the one data set and under its neighbour.
  [[nodiscard]] std::pair<double, double> chances(double low, double high) const {
    const double from = output_at(removed_ ? low : -high);
    const double to = output_at(removed_ ? high : -low);
    const double without = chance_between(from / sigma_, to / sigma_);
    const double with =
        (1 - rate_) * without + rate_ * chance_between((from - 1) / sigma_, (to - 1) / sigma_);
    return removed_ ? std::pair(with, without) : std::pair(without, with);
  }

 private:
  /// Of the output's density with the sample to that without.
  [[nodiscard]] double log_ratio(double output) const {
    const double power = (output - 0.5) / (sigma_ * sigma_);
    if (rate_ == 1) {
      return power;
    }
    return power > 1 ? power + std::log(rate_ + (1 - rate_) * std::exp(-power))
                     : std::log1p(rate_ * std::expm1(power));
  }

  /// The inverse of log_ratio().
  [[nodiscard]] double output_at(double ratio) const {
    double power = ratio;
    if (rate_ < 1 && ratio > 1) {
      power += std::log1p((rate_ - 1) * std::exp(-ratio)) - std::log(rate_);
    } else if (rate_ < 1) {
      const double excess = std::expm1(ratio) / rate_;
      power = excess > -1 ? std::log1p(excess) : -kUnbounded;
    }
    return sigma_ * sigma_ * power + 0.5;
  }

  double rate_;
  double sigma_;
  bool removed_;
};

}  // namespace

double LossDistribution::log_moment(double tilt) const {
  double largest = -kUnbounded;
  std::vector<double> powers(masses.size());
  for (std::size_t index = 0; index < masses.size(); ++index) {
    powers[index] = std::log(masses[index]) + tilt * loss(index);
    largest = std::max(largest, powers[index]);
  }
  double sum = 0;
  for (const double power : powers) {
    sum += std::exp(power - largest);
  }
  return largest + std::log(sum);
}

double suitable_spacing(const Phase& phase, Neighbour neighbour, double tail) {
  constexpr double kMostPoints = 1 << 17;
  const double sigma = phase.noise_multiplier;
  const double deviation =
      std::min(phase.sample_rate * std::sqrt(std::expm1(1 / (sigma * sigma))), 1 / sigma);
  const auto [low, high] = Mechanism(phase, neighbour).range(tail);
  return std::max(
      {std::min(0.03 * deviation, 1e-3), (high - low) / kMostPoints, high * 1e-9, 1e-9});
}

LossDistribution discretise(const Phase& phase, Neighbour neighbour, double tail, double spacing) {
  const Mechanism mechanism(phase, neighbour);
  const auto [low, high] = mechanism.range(tail);
  LossDistribution result{.spacing = spacing, .first = std::llround(std::floor(low / spacing))};
  std::vector<double>& masses = result.masses;
  masses.resize(std::llround(std::floor(high / spacing)) - result.first + 2);
  masses.front() = mechanism.chances(-kUnbounded, result.loss(0)).first;
  result.infinite_mass = mechanism.chances(result.loss(masses.size() - 1), kUnbounded).first;
  for (std::size_t index = 0; index + 1 < masses.size(); ++index) {
    const auto [own, other] = mechanism.chances(result.loss(index), result.loss(index + 1));
    // This split keeps both chances. Where the other underflows, all is rounded up.
    const double scaled = other > std::numeric_limits<double>::min()
                              ? std::exp(result.loss(index) + std::log(other))
                              : 0;
    const double mass = std::max(own, 0.0);
    const double upper = std::clamp((mass - scaled) / -std::expm1(-spacing), 0.0, mass);
    masses[index] += mass - upper;
    masses[index + 1] += upper;
  }
  return result;
}

}  // namespace dpnn::privacy
