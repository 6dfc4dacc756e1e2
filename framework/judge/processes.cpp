#include "judge/processes.h"

#include <algorithm>
#include <cmath>

#include "judge/summary.h"

namespace perfgate {
namespace {

Profile average(const std::vector<Profile>& profiles) {
  Profile shares;
  for (const Profile& profile : profiles) {
    for (const auto& [name, share] : profile) {
      shares[name] += share / static_cast<double>(profiles.size());
    }
  }
  for (auto& [name, share] : shares) {
    share = std::round(share * 1000) / 1000;
  }
  std::erase_if(shares, [](const auto& entry) { return entry.second == 0; });
  return shares;
}

}  // namespace

std::vector<Timings> timings_of(Processes processes) {
  std::vector<Timings> timed;
  const auto has_controls = [](const Process& one) { return !one.controlled.rounds.empty(); };
  const bool needs_controls = std::ranges::any_of(processes, has_controls);
  for (const Process& process : processes) {
    if (needs_controls ? has_controls(process) : !process.paired.rounds.empty()) {
      Timings& timings = timed.emplace_back(process.timings());
      // Either trace of its kernels may have been lost.
      timings.kernels = timings.kernels ? timings.kernels : process.paired.kernels;
    }
  }
  return timed;
}

std::vector<Rounds> rounds_by(const std::vector<Timings>& processes, Rounds Timings::* clock) {
  std::vector<Rounds> all;
  for (const Timings& process : processes) {
    if (!(process.*clock).empty()) {
      all.push_back(process.*clock);
    }
  }
  for (Rounds& rounds : all) {
    std::erase_if(rounds, [&](const auto& entry) {
      return !std::ranges::all_of(all,
                                  [&](const Rounds& one) { return one.contains(entry.first); });
    });
  }
  return all;
}

std::vector<double> process_times(const std::vector<Rounds>& processes, const char* series_name) {
  std::vector<double> times;
  times.reserve(processes.size());
  for (const Rounds& rounds : processes) {
    times.push_back(central_mean(rounds.at(series_name)));
  }
  return times;
}

std::map<std::string, double> typical_times(const std::vector<Rounds>& processes) {
  std::map<std::string, double> times;
  for (const auto& [name, unused] : processes.front()) {
    times[name] = central_mean(process_times(processes, name.c_str()));
  }
  return times;
}

double typical_step_ns(const std::vector<Timings>& processes) {
  return central_mean(process_times(rounds_by(processes, &Timings::rounds), series::kCase));
}

Memory largest_memory(Processes processes) {
  Memory largest;
  for (const Process& process : processes) {
    for (const MetricKind& kind : kMetrics) {
      if (const auto value =
              std::max(kind.read(largest), kind.read(process.memory.value_or(largest)))) {
        kind.write(*value, largest);
      }
    }
  }
  return largest;
}

Profile average_profile(Processes processes) {
  std::vector<Profile> profiles;
  for (const Process& process : processes) {
    if (!process.profile.empty()) {
      profiles.push_back(process.profile);
    }
  }
  return average(profiles);
}

std::optional<Profile> average_kernels(const std::vector<Timings>& processes) {
  std::vector<Profile> profiles;
  for (const Timings& process : processes) {
    if (process.kernels) {
      profiles.push_back(*process.kernels);
    }
  }
  return profiles.empty() ? std::nullopt : std::optional(average(profiles));
}

std::optional<double> typical_clock_mhz(const std::vector<Timings>& processes) {
  std::vector<double> clocks;
  for (const Timings& process : processes) {
    clocks.insert(clocks.end(), process.clocks_mhz.begin(), process.clocks_mhz.end());
  }
  std::erase_if(clocks, [](double clock) { return clock < 1; });
  return clocks.empty() ? std::nullopt : std::optional(std::round(central_mean(clocks)));
}

double own_wait_share(const std::vector<Timings>& processes) {
  std::vector<double> shares;
  for (const Timings& process : processes) {
    std::ranges::copy(process.own_wait_shares, std::back_inserter(shares));
  }
  return shares.empty() ? 0 : std::round(central_mean(shares) * 100) / 100;
}

}  // namespace perfgate
