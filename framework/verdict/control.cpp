#include "verdict/control.h"

#include <algorithm>
#include <cmath>
#include <limits>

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

/// The replay keeps `replay_share`; what is left goes where it leaves the least unexplained.
Control fit_control(const std::vector<Rounds>& processes, const TimeBaseline& time,
                    std::vector<std::string> candidates, double replay_share) {
  Shares start;
  if (replay_share > 0) {
    start[series::kReplay] = replay_share;
    candidates.emplace_back(series::kReplay);
  }
  const Rounds blocks = in_blocks(processes);
  Control control;
  double least = std::numeric_limits<double>::infinity();
  for_each_mix(start, candidates, kShareParts, (1 - replay_share) / kShareParts,
               [&](const Shares& shares) {
                 std::vector<double> residuals = predict(blocks, time, shares);
                 for (std::size_t block = 0; block < residuals.size(); ++block) {
                   residuals[block] = std::log(blocks.at(series::kCase)[block] / residuals[block]);
                 }
                 if (const double spread = variance(residuals); spread < least) {
                   least = spread;
                   control.shares = shares;
                 }
               });
  std::erase_if(control.shares, [](const auto& entry) { return entry.second < 1e-4; });
  for (auto& [name, share] : control.shares) {
    share = round_to_digits(share, kStoredDigits);
  }
  for (const Rounds& rounds : processes) {
    const double ratio = std::exp(read_against(rounds, time, control).log_ratio);
    control.ratios.push_back(round_to_digits(ratio, kStoredDigits));
  }
  return control;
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
  std::vector<std::string> candidates(series::kProbes.begin(), series::kProbes.end());
  if (on_gpu) {
    candidates.emplace_back(kFixedShare);
  }
  time.probes = fit_control(processes, time, candidates, 0);
  if (const auto replay = time.series_ns.find(series::kReplay); replay != time.series_ns.end()) {
    // The replay does this much of the case's own work, however quiet the recording was.
    time.replay =
        fit_control(processes, time, candidates, std::min(1.0, replay->second / time.step_ns()));
  }
  return time;
}

Reading read_against(const Rounds& rounds, const TimeBaseline& time, const Control& control) {
  const std::vector<double> predicted = predict(rounds, time, control.shares);
  Reading reading = read_pair(rounds.at(series::kCase), predicted);
  reading.disturbance = std::abs(std::log(central_mean(predicted) / time.step_ns()));
  return reading;
}

Reading read_backstop(const Rounds& rounds, const TimeBaseline& time) {
  Reading least{.log_ratio = std::numeric_limits<double>::infinity()};
  for (const char* probe : series::kProbes) {
    const Reading reading = read_against(rounds, time, {.shares = {{probe, 1}}, .ratios = {}});
    least = reading.log_ratio < least.log_ratio ? reading : least;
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
