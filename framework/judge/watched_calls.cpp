#include "judge/watched_calls.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "judge/summary.h"

namespace perfgate {
namespace {

/// A neighbour makes a call less than this many times as long.
constexpr double kGrossStall = 2;
/// So many stalls, one after another, are a run.
constexpr std::ptrdiff_t kRunCalls = 4;
/// Neither the machine nor the counting makes a call this much slower than in the slices after it.
/// The slack is for a step so short that counting is most of its time.
constexpr double kLingeringFactor = 3;
constexpr double kLingeringSlackNs = 100'000;
/// The slices reuse their tensors' pages. Faults that the last watched calls still have, at up to
/// this each, are a cost of every call, which `page_faults` counts.
constexpr double kDearFaultNs = 10'000;

/// Adds up, over the calls that every process has in `list`, the least of `size` on each.
double sum_on_same_calls(const std::vector<Watched>& watched, std::vector<Stall> CallTimes::* list,
                         const auto& size) {
  std::map<std::int64_t, std::vector<double>> by_call;
  for (const Watched& one : watched) {
    for (const Stall& stall : one.times->*list) {
      by_call[stall.call].push_back(size(stall.excess, *one.times));
    }
  }
  double sum = 0;
  for (const auto& [call, sizes] : by_call) {
    sum += sizes.size() == watched.size() ? std::ranges::min(sizes) : 0;
  }
  return sum;
}

double startup_ns(const std::vector<Watched>& watched) {
  // A start-up that outlasts half of the calls has raised their median.
  const auto lingering_ns = [](const Watched& one) {
    const CallTimes& times = *one.times;
    const bool lingered = times.median_ns > kLingeringFactor * one.later_ns + kLingeringSlackNs +
                                                kDearFaultNs * times.last_faults;
    return lingered ? (times.median_ns - one.later_ns) * static_cast<double>(times.steady_calls) / 2
                    : 0;
  };
  return lingering_ns(std::ranges::min(watched, {}, lingering_ns)) +
         sum_on_same_calls(watched, &CallTimes::startup, [](double excess, const CallTimes& times) {
           return excess * times.median_ns;
         });
}

/// The share of the stalls that are too long to be a neighbour's doing.
double gross_share(const CallTimes& times, double swing) {
  double sum = 0;
  for (auto first = times.stalls.begin(); first != times.stalls.end();) {
    auto end = std::adjacent_find(
        first, times.stalls.end(),
        [](const Stall& one, const Stall& next) { return next.call != one.call + 1; });
    end += end == times.stalls.end() ? 0 : 1;
    const double gross = kGrossStall * (end - first >= kRunCalls ? swing : 1);
    for (; first != end; ++first) {
      sum += 1 + first->excess > gross ? first->excess : 0;
    }
  }
  return sum / static_cast<double>(times.steady_calls);
}

/// At least two processes, and three quarters of them.
bool slows(const std::vector<Watched>& watched) {
  return count_slowing(watched) >=
         std::max<std::ptrdiff_t>(2, std::ssize(watched) - (std::ssize(watched) + 1) / 4);
}

/// Empty unless it varies by enough to decide a verdict.
std::optional<Remark> find_varying_work(Processes processes, double threshold) {
  for (const MetricKind& kind : kMetrics) {
    if (kind.work == nullptr) {
      continue;
    }
    const auto work = [&](const Process& one) { return static_cast<double>(one.work.*kind.work); };
    const auto [low, high] = std::ranges::minmax_element(processes, {}, work);
    if (work(*high) - work(*low) > std::max(kind.slack, work(*low) * threshold / 2)) {
      return Remark{Remark::kWorkVaries, {kind.name}, {work(*low), work(*high)}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Watched> watched_in(Processes processes) {
  std::vector<Watched> watched;
  for (const Process& process : processes) {
    if (!process.calls) {
      continue;
    }
    const CallTimes& times = *process.calls;
    const Timings& timings = process.timings();
    const std::int64_t slice = std::min(timings.slice_calls, times.steady_calls);
    const auto calls = static_cast<double>(times.steady_calls);
    std::vector<double> by_slice(times.steady_calls / slice);
    double share = 0;
    for (const Stall& stall : times.stalls) {
      share += stall.excess / calls;
      by_slice[(stall.call - times.stalls.front().call) / slice % by_slice.size()] +=
          stall.excess / static_cast<double>(slice);
    }
    const double seen = std::min(central_mean(by_slice), share);
    const Rounds& later = timings.host_rounds.empty() ? timings.rounds : timings.host_rounds;
    const double later_ns = later.empty() ? times.median_ns : central_mean(later.at(series::kCase));
    watched.push_back({&times, share, (1 + share) / (1 + seen) - 1, later_ns});
  }
  return watched;
}

Watched calmest(const std::vector<Watched>& watched) {
  return std::ranges::min(watched, {}, &Watched::stall_share);
}

std::ptrdiff_t count_slowing(const std::vector<Watched>& watched) {
  return std::ranges::count_if(watched, [](const Watched& one) { return one.times->slowing > 1; });
}

double chance_share(const std::vector<Watched>& watched) {
  // The mean of the least excess on a call is the integral of the chance that all are over x.
  std::multimap<double, std::size_t, std::greater<>> by_excess;
  for (std::size_t process = 0; process < watched.size(); ++process) {
    for (const Stall& stall : watched[process].times->stalls) {
      by_excess.emplace(stall.excess, process);
    }
  }
  std::vector<double> over(watched.size());
  double before = 0;
  double mean = 0;
  for (const auto& [excess, process] : by_excess) {
    over[process] += 1 / static_cast<double>(watched[process].times->steady_calls);
    const double all = std::accumulate(over.begin(), over.end(), 1.0, std::multiplies{});
    mean += excess * (all - std::exchange(before, all));
  }
  return mean;
}

std::optional<CallSummary> summarise_calls(Processes processes, double threshold, double swing) {
  const std::vector<Watched> watched = watched_in(processes);
  if (watched.empty()) {
    return std::nullopt;
  }
  const double sure =
      sum_on_same_calls(watched, &CallTimes::stalls, [](double excess, const CallTimes& times) {
        return excess / static_cast<double>(times.steady_calls);
      });
  // The calmest process's stalls count only as far as the others bear them out.
  const auto gross_of = [&](const Watched& one) { return gross_share(*one.times, swing); };
  const double gross = gross_of(std::ranges::min(watched, {}, gross_of));
  CallSummary summary{.startup_ns = round_to_digits(startup_ns(watched)),
                      .hidden_share = round_to_digits(
                          std::min(calmest(watched).hidden_share, std::max(sure, gross))),
                      .sure_share = round_to_digits(sure),
                      .slows = slows(watched),
                      .work_varies = find_varying_work(processes, threshold).has_value()};
  for (const Watched& one : watched) {
    summary.stall_shares.push_back(round_to_digits(one.stall_share));
  }
  return summary;
}

std::optional<Remark> find_unsteadiness(Processes processes, double threshold) {
  if (const std::vector<Watched> watched = watched_in(processes); slows(watched)) {
    const CallTimes& times =
        *std::ranges::max(watched, {}, [](const Watched& one) { return one.times->slowing; }).times;
    return Remark{Remark::kSlowing, {}, {times.slowing, static_cast<double>(times.steady_calls)}};
  }
  return find_varying_work(processes, threshold);
}

}  // namespace perfgate
