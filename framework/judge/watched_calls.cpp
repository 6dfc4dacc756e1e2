#include "judge/watched_calls.h"

#include <algorithm>
#include <map>

#include "io/text.h"
#include "judge/summary.h"
#include "model/work.h"

namespace perfgate {
namespace {

constexpr double kGrossExcess = 1;
/// Neither the machine nor the counting makes a call this much slower than in the slices after it.
constexpr double kLingeringFactor = 3;
constexpr double kLingeringSlackNs = 100'000;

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

bool slows(const std::vector<Watched>& watched) {
  return count_slowing(watched) >=
         std::max<std::ptrdiff_t>(2, std::ssize(watched) - (std::ssize(watched) + 1) / 4);
}

/// Such as "flops from 10 to 20". Empty unless it varies by enough to decide a verdict.
std::string varying_work(const std::vector<Measurement>& processes, double threshold) {
  std::vector<Work> all(processes.size());
  std::ranges::transform(processes, all.begin(),
                         [](const Measurement& one) { return count_work(one.counts.trace); });
  for (const MetricKind& kind : kMetrics) {
    if (kind.work == nullptr) {
      continue;
    }
    const auto [low, high] = std::ranges::minmax(all, {}, kind.work);
    const auto least = static_cast<double>(low.*kind.work);
    const auto most = static_cast<double>(high.*kind.work);
    if (most - least > std::max(kind.slack, least * threshold / 2)) {
      return fmt::format("{} from {} to {}", kind.name, format_value(kind.unit, least),
                         format_value(kind.unit, most));
    }
  }
  return "";
}

}  // namespace

std::vector<Watched> watched_in(const std::vector<Measurement>& processes) {
  std::vector<Watched> watched;
  for (const Measurement& process : processes) {
    if (!process.counts.call_times) {
      continue;
    }
    const CallTimes& times = *process.counts.call_times;
    const std::int64_t slice = std::min(process.timings.slice_calls, times.steady_calls);
    const auto calls = static_cast<double>(times.steady_calls);
    std::vector<double> by_slice(times.steady_calls / slice);
    double share = 0;
    double gross = 0;
    for (const Stall& stall : times.stalls) {
      gross += stall.excess > kGrossExcess ? stall.excess / calls : 0;
      share += stall.excess / calls;
      by_slice[(stall.call - times.stalls.front().call) / slice % by_slice.size()] +=
          stall.excess / static_cast<double>(slice);
    }
    const double seen = std::min(central_mean(by_slice), share);
    const Timings& timings = process.timings;
    const Rounds& later = timings.host_rounds.empty() ? timings.rounds : timings.host_rounds;
    const double later_ns = later.empty() ? times.median_ns : central_mean(later.at(series::kCase));
    watched.push_back({&times, share, gross, (1 + share) / (1 + seen) - 1, later_ns});
  }
  return watched;
}

double share_on_same_calls(const std::vector<Watched>& watched, bool only_gross) {
  return sum_on_same_calls(watched, &CallTimes::stalls, [&](double excess, const CallTimes& times) {
    return only_gross && excess <= kGrossExcess ? 0
                                                : excess / static_cast<double>(times.steady_calls);
  });
}

double own_hidden_share(const std::vector<Watched>& watched) {
  const Watched calmest = std::ranges::min(watched, {}, &Watched::stall_share);
  const double own = std::max(share_on_same_calls(watched, /*only_gross=*/false),
                              std::ranges::min(watched, {}, &Watched::gross_share).gross_share);
  return std::min(calmest.hidden_share, own);
}

double startup_ns(const std::vector<Watched>& watched, bool only_gross) {
  // A start-up that outlasts half of the calls has raised their median.
  const auto lingering_ns = [](const Watched& one) {
    const CallTimes& times = *one.times;
    const bool lingered = times.median_ns > kLingeringFactor * one.later_ns + kLingeringSlackNs;
    return lingered ? (times.median_ns - one.later_ns) * static_cast<double>(times.steady_calls) / 2
                    : 0;
  };
  return lingering_ns(std::ranges::min(watched, {}, lingering_ns)) +
         sum_on_same_calls(
             watched, &CallTimes::startup, [&](double excess, const CallTimes& times) {
               return only_gross && excess <= kGrossExcess ? 0 : excess * times.median_ns;
             });
}

std::ptrdiff_t count_slowing(const std::vector<Watched>& watched) {
  return std::ranges::count_if(watched, [](const Watched& one) { return one.times->slowing > 1; });
}

std::optional<CallSummary> summarise_calls(const std::vector<Measurement>& processes,
                                           double threshold) {
  const std::vector<Watched> watched = watched_in(processes);
  if (watched.empty()) {
    return std::nullopt;
  }
  constexpr int kDigits = 3;
  CallSummary summary{.startup_ns = round_to_digits(startup_ns(watched), kDigits),
                      .slows = slows(watched),
                      .work_varies = !varying_work(processes, threshold).empty()};
  for (const Watched& one : watched) {
    summary.stall_shares.push_back(round_to_digits(one.stall_share, kDigits));
  }
  summary.hidden_share = round_to_digits(own_hidden_share(watched), kDigits);
  summary.sure_share = round_to_digits(share_on_same_calls(watched, /*only_gross=*/false), kDigits);
  return summary;
}

std::string describe_unsteady_step(const std::vector<Measurement>& processes, double threshold) {
  if (const std::vector<Watched> watched = watched_in(processes); slows(watched)) {
    const CallTimes& times =
        *std::ranges::max(watched, {}, [](const Watched& one) { return one.times->slowing; }).times;
    return fmt::format(
        "the step slows from call to call, by {:.1f} times over {} calls, so it has no one time. "
        "Put its state back in Options::before_each",
        times.slowing, times.steady_calls);
  }
  const std::string work = varying_work(processes, threshold);
  return work.empty() ? ""
                      : fmt::format(
                            "the work varies from process to process ({}), so the step has no one "
                            "time. Seed whatever chooses its shapes",
                            work);
}

}  // namespace perfgate
