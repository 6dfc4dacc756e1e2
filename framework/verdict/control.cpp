#include "verdict/control.h"

#include <algorithm>
#include <cmath>

#include "io/text.h"
#include "stats/summary.h"

namespace perfgate {
namespace {

using Shares = std::map<std::string, double>;

constexpr int kStoredDigits = 4;
/// Shares are tried in steps of one part in this many.
constexpr int kShareParts = 10;
/// The fit sees blocks of rounds: single rounds are so noisy that the quietest series would win.
constexpr std::ptrdiff_t kBlocksPerProcess = 3;
/// A mix is plausible if it leaves no more variance than the best one would with this many more
/// processes' worth.
constexpr double kPlausibleProcesses = 3;
/// No share outside the replay is known better than the steps it was tried in allow.
constexpr double kLeastDoubt = 0.03;
/// Until a recording shows better, a case follows a change in its control's speed only to within
/// this part of the change.
constexpr double kUnknownSlope = 0.04;
/// Another kind of neighbour than the recorded ones may give a slope that differs by this part.
constexpr double kSlopeVariety = 0.25;
/// The backstop allows that a case may depend on memory by this much more than was fitted.
constexpr double kBackstopMemoryShare = 0.3;

std::vector<double> predict(const Rounds& rounds, const TimeBaseline& time, const Shares& shares) {
  std::vector<double> predicted(rounds.at(series::kCase).size());
  for (const auto& [name, share] : shares) {
    const bool fixed = name == kFixedShare;
    const double weight = time.step_ns() * share / (fixed ? 1 : time.series_ns.at(name));
    for (std::size_t round = 0; round < predicted.size(); ++round) {
      predicted[round] += weight * (fixed ? 1 : rounds.at(name)[round]);
    }
  }
  return predicted;
}

Rounds in_blocks(const std::vector<Rounds>& processes) {
  Rounds blocks;
  for (const Rounds& rounds : processes) {
    for (const auto& [name, times] : rounds) {
      const std::ptrdiff_t count = std::min(kBlocksPerProcess, std::ssize(times));
      for (std::ptrdiff_t block = 0; block < count; ++block) {
        blocks[name].push_back(
            central_mean({times.begin() + std::ssize(times) * block / count,
                          times.begin() + std::ssize(times) * (block + 1) / count}));
      }
    }
  }
  return blocks;
}

/// Calls `visit` with every way to add `parts` parts of `part_size` to the shares of `names`.
void for_each_mix(Shares shares, std::vector<std::string> names, int parts, double part_size,
                  const auto& visit) {
  const std::string name = names.back();
  names.pop_back();
  const double before = shares[name];
  for (int taken = names.empty() ? parts : 0; taken <= parts; ++taken) {
    shares[name] = before + taken * part_size;
    if (names.empty()) {
      visit(shares);
    } else {
      for_each_mix(shares, names, parts - taken, part_size, visit);
    }
  }
}

/// The mixes that follow the case about as well as the best one does. The replay keeps at least
/// `replay_share`.
std::vector<Shares> plausible_mixes(const std::vector<Rounds>& processes, const TimeBaseline& time,
                                    const Shares& prior, double replay_share) {
  Shares start;
  std::vector<std::string> names;
  for (const auto& [name, share] : prior) {
    names.push_back(name);
    start[name] = name == series::kReplay ? replay_share : 0;
  }
  const Rounds blocks = in_blocks(processes);
  std::multimap<double, Shares> by_spread;
  for_each_mix(start, names, kShareParts, (1 - replay_share) / kShareParts,
               [&](const Shares& shares) {
                 std::vector<double> residuals = predict(blocks, time, shares);
                 for (std::size_t block = 0; block < residuals.size(); ++block) {
                   residuals[block] = std::log(blocks.at(series::kCase)[block] / residuals[block]);
                 }
                 by_spread.emplace(variance(residuals), shares);
               });
  std::vector<Shares> mixes;
  const double allowance = 1 + kPlausibleProcesses / static_cast<double>(processes.size());
  const auto end = by_spread.upper_bound(by_spread.begin()->first * allowance + 1e-12);
  std::transform(by_spread.begin(), end, std::back_inserter(mixes),
                 [](const auto& entry) { return entry.second; });
  return mixes;
}

Shares rounded(Shares shares) {
  std::erase_if(shares, [](const auto& entry) { return entry.second < 1e-3; });
  for (auto& [name, share] : shares) {
    share = round_to_digits(share, 3);
  }
  return shares;
}

/// The logarithm of how much slower the control is than when it was recorded.
double change_of(const std::vector<double>& predicted, const TimeBaseline& time) {
  return std::log(central_mean(predicted) / time.step_ns());
}

/// A ridge regression of the processes' readings on their control's speed. It leaves the slope at
/// zero unless the machine's speed moved far more than the readings scatter.
void fit_slope(const std::vector<Rounds>& processes, const TimeBaseline& time, Control& control) {
  std::vector<double> changes;
  std::vector<double> readings;
  for (const Rounds& rounds : processes) {
    const std::vector<double> predicted = predict(rounds, time, control.shares);
    changes.push_back(change_of(predicted, time));
    readings.push_back(read_pair(rounds.at(series::kCase), predicted).log_ratio);
  }
  const double centre = mean(changes);
  double spread = 0;
  double product = 0;
  for (std::size_t index = 0; index < changes.size(); ++index) {
    spread += std::pow(changes[index] - centre, 2);
    product += (changes[index] - centre) * readings[index];
  }
  // The scatter is the readings' own at first, and then what the last slope leaves of it.
  constexpr int kPasses = 5;
  constexpr double kLeastScatter = 1e-5;
  double slope = 0;
  double doubt = kUnknownSlope;
  for (int pass = 0; pass < kPasses; ++pass) {
    std::vector<double> residuals(readings.size());
    std::ranges::transform(readings, changes, residuals.begin(),
                           [&](double reading, double change) { return reading - slope * change; });
    const double scatter = std::max(variance(residuals), kLeastScatter);
    const double information = spread + scatter / (kUnknownSlope * kUnknownSlope);
    slope = std::clamp(product / information, -1.0, 1.0);
    doubt = std::sqrt(scatter / information);
  }
  constexpr double kThousandths = 1000;
  control.slope = std::round(slope * kThousandths) / kThousandths;
  control.slope_doubt = round_to_digits(std::hypot(doubt, kSlopeVariety * slope), 2);
}

/// A quiet recording cannot tell the mixes apart, so it takes the plausible one nearest to `prior`,
/// and remembers how far the others lie from that.
Control fit_control(const std::vector<Rounds>& processes, const TimeBaseline& time,
                    const Shares& prior, double replay_share) {
  const std::vector<Shares> mixes = plausible_mixes(processes, time, prior, replay_share);
  const Shares chosen = std::ranges::min(mixes, {}, [&](const Shares& mix) {
    double distance = 0;
    for (const auto& [name, share] : mix) {
      distance += std::pow(share - prior.at(name), 2);
    }
    return distance;
  });
  Shares doubts;
  for (const auto& [name, share] : chosen) {
    double squares = 0;
    for (const Shares& mix : mixes) {
      squares += std::pow(mix.at(name) - share, 2);
    }
    doubts[name] = std::max(std::sqrt(squares / static_cast<double>(mixes.size())),
                            kLeastDoubt * (1 - replay_share));
  }
  Control control{.shares = rounded(chosen), .doubts = rounded(doubts), .ratios = {}};
  fit_slope(processes, time, control);
  for (const Rounds& rounds : processes) {
    const double ratio = std::exp(read_against(rounds, time, control).log_ratio);
    control.ratios.push_back(round_to_digits(ratio, kStoredDigits));
  }
  return control;
}

/// Most code is expected to be a blend of the processor's probes.
Shares prior_of_probes() {
  return {{series::kLatency, 0.3},
          {series::kArithmetic, 0.3},
          {series::kOverhead, 0.3},
          {series::kMemory, 0.1}};
}

/// What the replay leaves out is expected to be the glue between its operators, and so like it,
/// unless it is most of the step: then the case has kernels of its own, which on a GPU follow no
/// probe.
Shares prior_with_replay(double covered, bool on_gpu) {
  const double own_code = covered < 0.5 ? 1 - covered : 0;
  Shares prior = prior_of_probes();
  for (auto& [name, share] : prior) {
    share *= on_gpu ? 0 : own_code;
  }
  if (on_gpu) {
    prior[kFixedShare] = own_code;
  }
  prior[series::kReplay] = 1 - own_code;
  return prior;
}

}  // namespace

TimeBaseline fit_time_baseline(const std::vector<Rounds>& processes, bool on_gpu) {
  TimeBaseline time;
  for (const auto& [name, unused] : processes.front()) {
    std::vector<double> typical;
    typical.reserve(processes.size());
    for (const Rounds& rounds : processes) {
      typical.push_back(central_mean(rounds.at(name)));
    }
    time.series_ns[name] = round_to_digits(central_mean(typical), kStoredDigits);
  }
  Shares prior = prior_of_probes();
  if (on_gpu) {
    prior[kFixedShare] = 10;  // Far outweighs the others.
  }
  time.probes = fit_control(processes, time, prior, 0);
  if (const auto replay = time.series_ns.find(series::kReplay); replay != time.series_ns.end()) {
    // The replay does this much of the case's own work, however quiet the recording was.
    const double covered = std::min(1.0, replay->second / time.step_ns());
    time.replay = fit_control(processes, time, prior_with_replay(covered, on_gpu), covered);
  }
  return time;
}

Reading read_against(const Rounds& rounds, const TimeBaseline& time, const Control& control) {
  const std::vector<double> predicted = predict(rounds, time, control.shares);
  Reading reading = read_pair(rounds.at(series::kCase), predicted);
  const double control_change = change_of(predicted, time);
  reading.log_ratio -= control.slope * control_change;
  reading.drifts.push_back(control.slope_doubt.value_or(kUnknownSlope) * control_change);
  for (const auto& [name, doubt] : control.doubts) {
    const double change =
        name == kFixedShare ? 0 : std::log(central_mean(rounds.at(name)) / time.series_ns.at(name));
    reading.drifts.push_back(doubt * (change - control_change));
  }
  return reading;
}

Reading read_backstop(const Rounds& rounds, const TimeBaseline& time) {
  Reading least = read_against(rounds, time, time.probes);
  const auto fitted = time.probes.shares.find(series::kMemory);
  const double most_memory = std::min(
      1.0, kBackstopMemoryShare + (fitted == time.probes.shares.end() ? 0 : fitted->second));
  for (const char* probe : {series::kLatency, series::kArithmetic, series::kOverhead}) {
    for (const double memory : {0.0, most_memory}) {
      Control mix;
      mix.shares = {{probe, 1 - memory}, {series::kMemory, memory}};
      least.log_ratio = std::min(least.log_ratio, read_against(rounds, time, mix).log_ratio);
    }
  }
  return least;
}

Reading read_pair(const std::vector<double>& numerator, const std::vector<double>& denominator) {
  std::vector<double> log_ratios(numerator.size());
  std::ranges::transform(numerator, denominator, log_ratios.begin(),
                         [](double top, double bottom) { return std::log(top / bottom); });
  return {.log_ratio = central_mean(log_ratios),
          .sampling_variance = central_mean_variance(log_ratios)};
}

std::string describe_control(const Control& control) {
  std::vector<std::pair<std::string, double>> shares(control.shares.begin(), control.shares.end());
  std::ranges::stable_sort(shares, std::greater{}, &std::pair<std::string, double>::second);
  std::vector<std::string> parts;
  for (const auto& [name, share] : shares) {
    if (share >= 0.005) {
      const bool probe = name != series::kReplay && name != kFixedShare;
      parts.push_back(cat(name, probe ? " probe " : " ", format_fixed(share * 100, 0), "%"));
    }
  }
  return join(parts, ", ");
}

}  // namespace perfgate
