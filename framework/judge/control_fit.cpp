#include "judge/control_fit.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "judge/control.h"
#include "judge/processes.h"
#include "judge/summary.h"

namespace perfgate {
namespace {

/// Shares are tried in steps of one part in this many. Finer ones are too many to try.
constexpr int kShareParts = 10;
/// The fit sees blocks of rounds: single rounds are so noisy that the quietest series would win.
constexpr std::ptrdiff_t kBlocksPerProcess = 3;
/// A mix is plausible if it leaves no more variance than the best one would with this many more
/// processes' worth.
constexpr double kPlausibleProcesses = 3;
/// No share outside the replay is known better than the steps it was tried in allow.
constexpr double kLeastShareError = 0.03;
/// Another kind of neighbour than the recorded ones may give a slope that differs by this part.
constexpr double kSlopeVariety = 0.25;
/// A GPU is so steady that the mix with the quietest probe would win, whatever the case follows.
/// Mixes that differ by less than this spread are not told apart.
constexpr double kDeviceSpread = 0.005;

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
  if (names.empty() || part_size == 0) {
    visit(shares);
    return;
  }
  const std::string name = names.back();
  names.pop_back();
  const double before = shares[name];
  for (int taken = names.empty() ? parts : 0; taken <= parts; ++taken) {
    shares[name] = before + taken * part_size;
    for_each_mix(shares, names, parts - taken, part_size, visit);
  }
}

/// Most code is expected to be a blend of the processor's probes, and most kernels of the device's.
/// What a replay leaves out is expected to be the glue between its operators, and so like it,
/// unless it is most of the step: then the case has code of its own.
Shares expected_mix(const TimeBaseline& time, double device_part, double replay_share) {
  const double on_host = (1 - replay_share) * (1 - device_part);
  const double own_code = replay_share < 0.5 ? on_host : 0;
  const double on_device = (1 - replay_share) * device_part;
  Shares mix{{series::kLatency, 0.3 * own_code},         {series::kArithmetic, 0.3 * own_code},
             {series::kAllocation, 0.3 * own_code},      {series::kMemory, 0.1 * own_code},
             {series::kDeviceArithmetic, on_device / 2}, {series::kDeviceMemory, on_device / 2}};
  if (replay_share > 0) {
    mix[series::kReplay] = replay_share + on_host - own_code;
  }
  std::erase_if(mix, [&](const auto& entry) { return !time.series_ns.contains(entry.first); });
  return mix;
}

/// The mixes of `prior`'s series that follow the case about as well as the best one does. The
/// replay keeps at least `replay_share`, and the device's probes get their part of the rest.
std::vector<Shares> plausible_mixes(const std::vector<Rounds>& processes, const TimeBaseline& time,
                                    const Shares& prior, const DevicePart& device,
                                    double replay_share) {
  Shares start;
  std::vector<std::string> on_device;
  std::vector<std::string> others;
  for (const auto& [name, share] : prior) {
    (std::ranges::count(series::kDeviceProbes, name) > 0 ? on_device : others).push_back(name);
    start[name] = name == series::kReplay ? replay_share : 0;
  }
  const Rounds blocks = in_blocks(processes);
  std::multimap<double, Shares> by_spread;
  const auto try_mix = [&](const Shares& shares) {
    std::vector<double> residuals = predict(blocks, time, shares);
    for (std::size_t block = 0; block < residuals.size(); ++block) {
      residuals[block] = std::log(blocks.at(series::kCase)[block] / residuals[block]);
    }
    by_spread.emplace(variance(residuals), shares);
  };
  const double part_size = (1 - replay_share) / kShareParts;
  for (const double part : std::set{device.least, device.expected, device.most}) {
    for_each_mix(start, on_device, kShareParts, part * part_size, [&](const Shares& shares) {
      for_each_mix(shares, others, kShareParts, (1 - part) * part_size, try_mix);
    });
  }
  std::vector<Shares> mixes;
  const double allowance = 1 + kPlausibleProcesses / static_cast<double>(processes.size());
  const double slack = on_device.empty() ? 1e-12 : kDeviceSpread * kDeviceSpread;
  const auto end = by_spread.upper_bound(by_spread.begin()->first * allowance + slack);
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
  constexpr int kPasses = 5;  // It has settled by then.
  double slope = 0;
  double error = kUnknownSlope;
  for (int pass = 0; pass < kPasses; ++pass) {
    std::vector<double> residuals(readings.size());
    std::ranges::transform(readings, changes, residuals.begin(),
                           [&](double reading, double change) { return reading - slope * change; });
    const double scatter = std::max(variance(residuals), kLeastSpread * kLeastSpread);
    const double information = spread + scatter / (kUnknownSlope * kUnknownSlope);
    slope = std::clamp(product / information, -1.0, 1.0);
    error = std::sqrt(scatter / information);
  }
  control.slope = round_to_digits(slope, 3);
  control.slope_error = round_to_digits(std::hypot(error, kSlopeVariety * slope), 2);
}

/// A quiet recording cannot tell the mixes apart, so it takes the plausible one nearest to the
/// expected, and remembers how far the others lie from that.
Control fit_control(const std::vector<Rounds>& processes, const TimeBaseline& time,
                    const DevicePart& device, double replay_share) {
  const Shares prior = expected_mix(time, device.expected, replay_share);
  const std::vector<Shares> mixes = plausible_mixes(processes, time, prior, device, replay_share);
  const Shares chosen = std::ranges::min(mixes, {}, [&](const Shares& mix) {
    double distance = 0;
    for (const auto& [name, share] : mix) {
      distance += std::pow(share - prior.at(name), 2);
    }
    return distance;
  });
  Shares share_errors;
  for (const auto& [name, share] : chosen) {
    double squares = 0;
    for (const Shares& mix : mixes) {
      squares += std::pow(mix.at(name) - share, 2);
    }
    share_errors[name] = std::max(std::sqrt(squares / static_cast<double>(mixes.size())),
                                  kLeastShareError * (1 - replay_share));
  }
  Control control{.shares = rounded(chosen), .share_errors = rounded(share_errors), .ratios = {}};
  fit_slope(processes, time, control);
  for (const Rounds& rounds : processes) {
    const double ratio = std::exp(read_against(rounds, time, control).log_ratio);
    control.ratios.push_back(round_to_digits(ratio));
  }
  return control;
}

}  // namespace

DevicePart estimate_device_part(bool launch_bound, std::optional<double> busy) {
  const double known = std::min(busy.value_or(1), 1.0);
  if (!launch_bound) {
    return {known, known, 1};  // The gaps between kernels may be the device's too.
  }
  // Its kernels hide behind the launches, unless the step waits for them, as a busy one likely
  // does.
  return {0, busy ? known * known : 0, known};
}

TimeBaseline fit_time_baseline(const std::vector<Rounds>& processes, const DevicePart& device) {
  TimeBaseline time;
  for (const auto& [name, typical_ns] : typical_times(processes)) {
    time.series_ns[name] = round_to_digits(typical_ns);
  }
  const std::vector<double> own = logs(process_times(processes, series::kCase));
  // The robust spread alone would miss a second speed that few of the processes had.
  time.step_spread =
      round_to_digits(std::max({robust_spread(own), std::sqrt(variance(own)), kLeastSpread}), 2);
  time.probes = fit_control(processes, time, device, 0);
  if (const auto replay = time.series_ns.find(series::kReplay); replay != time.series_ns.end()) {
    // The replay does this much of the case's own work, however quiet the recording was.
    time.replay =
        fit_control(processes, time, device, std::min(1.0, replay->second / time.step_ns()));
  }
  return time;
}

}  // namespace perfgate
