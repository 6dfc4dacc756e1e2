#include "judge/history/shifts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "judge/summary.h"

namespace perfgate {
namespace {

// All but the last of these are in standard deviations, or in variances.
/// A point is pulled in to this distance from its neighbours' median.
constexpr double kMostStray = 2.4;
/// What a cut must gain to be considered, in a first fit, and to be kept. A slope costs as much.
constexpr double kCandidateGain = 8;
constexpr double kFirstCutPenalty = 12;
constexpr double kCutPenalty = 17;
/// Smaller steps are what machines do, unless they add up.
constexpr double kLeastStep = 1.6;
constexpr double kLeastStepAtASlope = 2.5;
constexpr double kLeastDrift = 2.5;
constexpr double kLeastDriftChange = 0.01;

/// The points from `begin` up to `end`, as a level or a line.
struct Piece {
  std::size_t begin = 0;
  std::size_t end = 0;
  double mean = 0;
  double slope = 0;
  double gain = 0;  ///< How much of the sum of squares it explains.

  [[nodiscard]] double at(std::size_t index) const {
    return mean + slope * (static_cast<double>(index) - static_cast<double>(begin + end - 1) / 2);
  }
};

/// Fits any stretch in constant time.
class RunningSums {
 public:
  explicit RunningSums(const std::vector<double>& values)
      : sums_(values.size() + 1), moments_(values.size() + 1) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      sums_[index + 1] = sums_[index] + values[index];
      moments_[index + 1] = moments_[index] + static_cast<double>(index) * values[index];
    }
  }

  [[nodiscard]] std::size_t size() const { return sums_.size() - 1; }

  [[nodiscard]] Piece level(std::size_t begin, std::size_t end) const {
    const double sum = sums_[end] - sums_[begin];
    const double mean = sum / static_cast<double>(end - begin);
    return {begin, end, mean, 0, sum * mean};
  }

  [[nodiscard]] Piece line(std::size_t begin, std::size_t end) const {
    constexpr std::size_t kLeastPoints = 8;
    Piece piece = level(begin, end);
    if (end - begin >= kLeastPoints) {
      const auto count = static_cast<double>(end - begin);
      const double moment = moments_[end] - moments_[begin] -
                            piece.mean * count * static_cast<double>(begin + end - 1) / 2;
      piece.slope = moment / (count * (count * count - 1) / 12);
      piece.gain += piece.slope * moment;
    }
    return piece;
  }

 private:
  std::vector<double> sums_;
  std::vector<double> moments_;
};

/// From the differences of neighbours, so that neither a step nor a wild point counts, and a steep
/// slope does.
double noise_of(const std::vector<double>& values) {
  std::vector<double> differences(values.size() - 1);
  std::transform(values.begin() + 1, values.end(), values.begin(), differences.begin(),
                 std::minus{});
  for (double& difference : differences) {
    difference = std::abs(difference);
  }
  constexpr double kUpperQuartile = 1.15;  // Of the size of a standard normal variable.
  return quantile(differences, differences.size() < 8 ? 0.5 : 0.75) / kUpperQuartile /
         std::numbers::sqrt2;
}

/// A running median keeps a step where it is, and passes over up to three wild points in a row.
std::vector<double> without_strays(const std::vector<double>& values, double noise) {
  std::vector<double> tamed = values;
  std::array<double, 7> window{};
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::size_t centre = std::clamp<std::size_t>(index, 1, values.size() - 2);
    const auto reach = static_cast<std::ptrdiff_t>(
        std::min({centre, values.size() - 1 - centre, window.size() / 2}));
    auto* const end = std::copy_n(&values[centre] - reach, 2 * reach + 1, window.data());
    std::nth_element(window.data(), window.data() + reach, end);
    tamed[index] = std::clamp(values[index], window[reach] - kMostStray * noise,
                              window[reach] + kMostStray * noise);
  }
  return tamed;
}

/// The best cut of each of many overlapping stretches of all lengths (seeded binary segmentation,
/// Kovács et al., 2023), and a grid for slopes to start on. It has both ends.
std::vector<std::size_t> candidate_cuts(const RunningSums& sums, double variance) {
  const std::size_t size = sums.size();
  std::vector<std::size_t> cuts{size};
  for (std::size_t cut = 0; cut < size; cut += 1 + size / 16) {
    cuts.push_back(cut);
  }
  for (std::size_t length = 4; length < 2 * size; length *= 2) {
    for (std::size_t begin = 0; begin + 1 < size; begin += length / 2) {
      const std::size_t end = std::min(begin + length, size);
      double best = sums.level(begin, end).gain + kCandidateGain * variance;
      std::size_t found = 0;
      for (std::size_t cut = begin + 1; cut < end; ++cut) {
        if (const double gain = sums.level(begin, cut).gain + sums.level(cut, end).gain;
            gain > best) {
          best = gain;
          found = cut;
        }
      }
      if (found > 0) {
        cuts.insert(cuts.end(), {found - 1, found, found + 1});
      }
    }
  }
  std::ranges::sort(cuts);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  return cuts;
}

/// The levels and lines that explain most, less a penalty for each cut and slope.
std::vector<Piece> best_pieces(const RunningSums& sums, const std::vector<std::size_t>& cuts,
                               double penalty) {
  struct Best {
    double score = -std::numeric_limits<double>::infinity();
    std::size_t from = 0;
    Piece last{};
  };
  std::vector<Best> best(cuts.size());
  best[0].score = 0;
  for (std::size_t to = 1; to < cuts.size(); ++to) {
    for (std::size_t from = 0; from < to; ++from) {
      const Piece level = sums.level(cuts[from], cuts[to]);
      const Piece line = sums.line(cuts[from], cuts[to]);
      const bool slopes = line.gain - penalty > level.gain;
      if (const double score =
              best[from].score + (slopes ? line.gain - penalty : level.gain) - penalty;
          score > best[to].score) {
        best[to] = {score, from, slopes ? line : level};
      }
    }
  }
  std::vector<Piece> pieces;
  for (std::size_t to = cuts.size() - 1; to > 0; to = best[to].from) {
    pieces.push_back(best[to].last);
  }
  std::ranges::reverse(pieces);
  return pieces;
}

/// What the pieces leave unexplained.
struct Residue {
  double deviation = 0;
  double correlation = 0;  ///< Of neighbours.
};

Residue residue_of(const std::vector<double>& values, const std::vector<Piece>& pieces) {
  double squares = std::numeric_limits<double>::min();
  double products = 0;
  double previous = 0;
  for (const Piece& piece : pieces) {
    for (std::size_t index = piece.begin; index < piece.end; ++index) {
      const double residual = values[index] - piece.at(index);
      squares += residual * residual;
      products += residual * std::exchange(previous, residual);
    }
  }
  const auto freedom = static_cast<double>(std::max<std::size_t>(values.size() - pieces.size(), 1));
  // A short series shows some by chance.
  return {std::sqrt(squares / freedom), std::clamp(products / squares - 3 / freedom, 0.0, 0.8)};
}

/// Moves each cut between two levels from its likeliest place to the mean of its places, which is
/// far off less often.
void centre_cuts(const RunningSums& sums, double variance, std::vector<Piece>& pieces) {
  constexpr std::size_t kReach = 10;
  for (std::size_t index = 1; index < pieces.size(); ++index) {
    Piece& left = pieces[index - 1];
    Piece& right = pieces[index];
    if (left.slope != 0 || right.slope != 0) {
      continue;
    }
    double weights = 0;
    double places = 0;
    for (std::size_t cut = std::max(left.begin + 1, left.end - std::min(left.end, kReach));
         cut < std::min(right.end, left.end + kReach); ++cut) {
      const double gain = sums.level(left.begin, cut).gain + sums.level(cut, right.end).gain -
                          left.gain - right.gain;
      const double weight = std::exp(std::min(gain / (2 * variance), 50.0));
      weights += weight;
      places += weight * static_cast<double>(cut);
    }
    const auto cut = static_cast<std::size_t>(std::lround(places / weights));
    left = sums.level(left.begin, cut);
    right = sums.level(cut, right.end);
  }
}

/// Slopes and small steps that go one way are one drift.
std::vector<Shift> shifts_between(const std::vector<Piece>& pieces, double noise) {
  std::vector<Shift> shifts;
  const auto add = [&](const Shift& shift) {
    if (Shift* const last = shifts.empty() ? nullptr : &shifts.back();
        last != nullptr && last->is_drift && shift.is_drift &&
        (last->after > last->before) == (shift.after > last->before) &&
        ((last->after > last->before) == (shift.after > shift.before) ||
         shift.to == shift.from + 1)) {
      last->to = shift.to;
      last->after = shift.after;
    } else {
      shifts.push_back(shift);
    }
  };
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const Piece& piece = pieces[index];
    if (index > 0) {
      const Piece& earlier = pieces[index - 1];
      Shift step{earlier.end - 1, piece.begin, earlier.at(earlier.end - 1), piece.at(piece.begin)};
      const double least = earlier.slope == 0 && piece.slope == 0 ? kLeastStep : kLeastStepAtASlope;
      step.is_drift = std::abs(step.after - step.before) < least * noise;
      add(step);
    }
    if (piece.slope != 0) {
      add({piece.begin, piece.end - 1, piece.at(piece.begin), piece.at(piece.end - 1), true});
    }
  }
  for (Shift& shift : shifts) {
    shift.deviations = std::abs(shift.after - shift.before) / noise;
  }
  std::erase_if(shifts, [&](const Shift& shift) {
    return shift.is_drift && shift.deviations < std::max(kLeastDrift, kLeastDriftChange / noise);
  });
  return shifts;
}

}  // namespace

std::vector<Shift> find_shifts(std::vector<double> values, double least_noise) {
  if (values.size() < 4 ||
      std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end()) {
    return {};
  }
  const double measured = noise_of(values);
  const double noise = std::max(measured, least_noise);
  const double last = values.back();
  values = without_strays(values, noise);
  values.back() = measured == 0 ? last : values.back();  // An exact count needs no second run.
  const RunningSums sums(values);
  const std::vector<std::size_t> cuts = candidate_cuts(sums, noise * noise);
  // Runs that are like their neighbours scatter more than their differences show, and so do their
  // means.
  const auto [left, correlation] =
      residue_of(values, best_pieces(sums, cuts, kFirstCutPenalty * noise * noise));
  const double deviation = std::max({left, 0.7 * noise, least_noise});
  const double variance = deviation * deviation * (1 + correlation) / (1 - correlation);
  std::vector<Piece> pieces = best_pieces(sums, cuts, kCutPenalty * variance);
  centre_cuts(sums, variance, pieces);
  return shifts_between(pieces, deviation);
}

}  // namespace perfgate
