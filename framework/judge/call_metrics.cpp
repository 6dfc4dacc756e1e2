#include "judge/call_metrics.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "io/text.h"
#include "judge/summary.h"
#include "model/work.h"

namespace perfgate {
namespace {

/// Noise only adds to a call's time, so a failure is what all of this many processes show. Stalls
/// on the same calls of each are the step's own. Others may be the machine's, and must be larger.
constexpr std::size_t kProcessesForSameCalls = 3;
constexpr std::size_t kProcessesForAnyCalls = 6;
constexpr double kThresholdsForAnyCalls = 1.5;
/// A neighbour can make any call take up to twice as long.
constexpr double kLeastExcessForAnyCalls = 1;
constexpr std::size_t kProcessesForStartup = 5;

/// Start-up fails above this many times the stored one, plus a fixed time and a part of a step.
/// A larger threshold raises that in proportion.
constexpr double kStartupFactor = 1.5;
constexpr double kStartupSlackNs = 5e6;
constexpr double kStartupSlackSteps = 0.25;

/// Neither the machine nor the counting makes a call this much slower than in the slices after it.
constexpr double kLingeringFactor = 3;
constexpr double kLingeringSlackNs = 100'000;

double startup_limit_ns(double stored_ns, double step_ns, double threshold) {
  return (kStartupFactor * stored_ns + kStartupSlackNs + kStartupSlackSteps * step_ns) *
         std::max(1.0, (1 + threshold) / kStartupFactor);
}

/// A process that has timed its calls.
struct Watched {
  const CallTimes* times = nullptr;
  double stall_share = 0;
  double hidden_share = 0;
  double gross_share = 0;  ///< Of the stalls that are too long to be a neighbour's doing.
  /// What a start-up that outlasted half of the calls has added to their median.
  double lingering_ns = 0;
};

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
      gross += stall.excess > kLeastExcessForAnyCalls ? stall.excess / calls : 0;
      share += stall.excess / calls;
      by_slice[(stall.call - times.stalls.front().call) / slice % by_slice.size()] +=
          stall.excess / static_cast<double>(slice);
    }
    const double seen = std::min(central_mean(by_slice), share);
    const Timings& timings = process.timings;
    const Rounds& later = timings.host_rounds.empty() ? timings.rounds : timings.host_rounds;
    const double later_ns = later.empty() ? times.median_ns : central_mean(later.at(series::kCase));
    const bool lingered = times.median_ns > kLingeringFactor * later_ns + kLingeringSlackNs;
    watched.push_back({&times, share, (1 + share) / (1 + seen) - 1, gross,
                       lingered ? (times.median_ns - later_ns) * calls / 2 : 0});
  }
  return watched;
}

/// Adds up, over the calls that every process has in `list`, the least of `size` on each.
double sum_on_same_calls(const std::vector<Watched>& watched, std::vector<Stall> CallTimes::* list,
                         double (*size)(double excess, const CallTimes&)) {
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

double share_on_same_calls(const std::vector<Watched>& watched) {
  return sum_on_same_calls(watched, &CallTimes::stalls, [](double excess, const CallTimes& times) {
    return excess / static_cast<double>(times.steady_calls);
  });
}

double startup_ns(const std::vector<Watched>& watched) {
  return std::ranges::min(watched, {}, &Watched::lingering_ns).lingering_ns +
         sum_on_same_calls(watched, &CallTimes::startup, [](double excess, const CallTimes& times) {
           return excess * times.median_ns;
         });
}

std::ptrdiff_t count_slowing(const std::vector<Watched>& watched) {
  return std::ranges::count_if(watched, [](const Watched& one) { return one.times->slowing > 1; });
}

bool slows(const std::vector<Watched>& watched) {
  return count_slowing(watched) >= std::max<std::ptrdiff_t>(2, std::ssize(watched) / 2);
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

std::string describe_stalls(const Watched& calmest, double stored_share) {
  const CallTimes& times = *calmest.times;
  std::vector<Stall> longest = times.stalls;
  const double worst = std::ranges::max(longest, {}, &Stall::excess).excess;
  std::erase_if(longest, [&](const Stall& stall) { return stall.excess < worst / 3; });
  std::vector<double> gaps{static_cast<double>(times.steady_calls)};
  std::vector<double> excesses{longest.front().excess};
  for (std::size_t index = 1; index < longest.size(); ++index) {
    gaps.push_back(static_cast<double>(longest[index].call - longest[index - 1].call));
    excesses.push_back(longest[index].excess);
  }
  return fmt::format(
      "about one call in {:.0f} stalls for {}, as call {} does: stalls add {} to the mean, and "
      "added {} before",
      quantile(gaps, 0.5), format_time(quantile(excesses, 0.5) * times.median_ns),
      longest.front().call, format_change(1 + calmest.stall_share),
      format_change(1 + stored_share));
}

Metric shown(const char* name, double value, Verdict verdict = Verdict::kPass) {
  return {.name = name,
          .unit = Unit::kNanoseconds,
          .verdict = verdict,
          .shown_only = true,
          .current = value};
}

/// Holds today's calls against a reference's.
struct CallJudge {
  const std::vector<Watched>& watched;
  const Watched& calmest;
  const CallSummary& before;
  const Metric& time;
  double machine;  ///< How many times slower it is than for the reference.
  double threshold;
  bool final_test;
  bool open = false;

  [[nodiscard]] bool has(std::size_t processes) const {
    return watched.size() >= (final_test ? std::min(processes, kProcessesForSameCalls) : processes);
  }

  void judge_mean(Metric& mean, std::vector<std::string>& cause) {
    mean.baseline = *time.baseline * (1 + before.hidden_share);
    mean.ratio = mean.current / *mean.baseline;
    mean.threshold = threshold;
    const double half = 1 + threshold / 2;
    // A stall that waits is a larger share of the step on a faster machine.
    const auto growth = [&](double share, double stored) {
      return (1 + share) / (1 + stored / std::min(machine, 1.0));
    };
    const double usual = quantile(before.stall_shares, 0.5);
    std::vector<double> gross(watched.size());
    std::ranges::transform(watched, gross.begin(), &Watched::gross_share);
    const double any_calls =
        growth(quantile(gross, 1.0 / 3), std::ranges::max(before.stall_shares));
    if (growth(calmest.stall_share, usual) <= half || mean.ratio <= half) {
      const bool fewer_stalls =
          (1 + calmest.stall_share) * (1 + threshold) * std::max(machine, 1.0) <
          1 + std::ranges::min(before.stall_shares);
      const bool cancelled = time.verdict == Verdict::kRegressed
                                 ? mean.ratio <= half
                                 : time.verdict == Verdict::kImproved && mean.ratio >= 1 / half;
      mean.verdict = cancelled ? Verdict::kPass : time.verdict;
      mean.verdict =
          fewer_stalls && time.verdict == Verdict::kPass ? Verdict::kImproved : mean.verdict;
    } else if ((has(kProcessesForSameCalls) &&
                growth(share_on_same_calls(watched), usual) > half) ||
               (watched.size() >= kProcessesForAnyCalls &&
                any_calls > 1 + kThresholdsForAnyCalls * threshold)) {
      mean.verdict = Verdict::kRegressed;
      cause.push_back(describe_stalls(calmest, usual));
    } else if (has(kProcessesForSameCalls) &&
               growth(calmest.stall_share, std::ranges::max(before.stall_shares)) < 1 + threshold) {
      mean.verdict = time.verdict == Verdict::kImproved ? Verdict::kPass : time.verdict;
    } else {
      mean.verdict = Verdict::kInconclusive;
      open = true;
    }
  }

  void judge_startup(Metric& startup, std::vector<std::string>& cause) {
    const double stored = before.startup_ns;
    const double step_ns = *time.baseline;
    const double slower = std::max(machine, 1.0);
    startup.baseline = stored;
    startup.ratio = stored > 0 ? std::optional(startup.current / stored) : std::nullopt;
    // Waiting does not follow the machine's speed, so each verdict allows for either.
    if (startup.current <= startup_limit_ns(stored * slower, step_ns, threshold)) {
      const bool less = startup_limit_ns(startup.current / std::min(machine, 1.0), step_ns,
                                         threshold) < stored / kStartupFactor;
      startup.verdict = less ? Verdict::kImproved : Verdict::kPass;
    } else if (has(kProcessesForStartup)) {
      startup.verdict = Verdict::kRegressed;
      cause.push_back(fmt::format(
          "the first calls cost {} more than later ones, and cost {} more before. If they differ "
          "because the step changes its own input, put that back in Options::before_each",
          format_time(startup.current), format_time(stored)));
    } else {
      startup.verdict = Verdict::kInconclusive;
      open = true;
    }
  }
};

}  // namespace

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
  summary.hidden_share =
      round_to_digits(std::ranges::min(watched, {}, &Watched::stall_share).hidden_share, kDigits);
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

bool judge_calls(const Evidence& evidence, const Reference& reference, const Policy& policy,
                 CaseResult& result) {
  const std::vector<Watched> watched = watched_in(evidence.processes);
  // Single calls are timed by the host.
  const Metric* clock = result.find(metric::kHostTime);
  clock = clock != nullptr ? clock : result.find(metric::kTime);
  if (watched.empty() || clock == nullptr) {
    return false;
  }
  const Metric time = *clock;
  const Watched calmest = std::ranges::min(watched, {}, &Watched::stall_share);
  Metric mean =
      shown(metric::kMeanTime, time.current * (1 + calmest.hidden_share), Verdict::kNoBaseline);
  Metric startup = shown(metric::kStartupTime, startup_ns(watched), Verdict::kNoBaseline);
  const std::optional<CallSummary> before = reference.summary().value_or(TimeSummary{}).calls;
  bool open = false;
  if (before && time.threshold) {
    const double machine = *result.step_ns / result.find(metric::kTime)->current;
    CallJudge judge{
        watched, calmest, *before, time, machine, policy.threshold, evidence.final_test};
    std::vector<std::string> cause;
    judge.judge_mean(mean, cause);
    judge.judge_startup(startup, cause);
    mean.shown_only = startup.shown_only = policy.advisory;
    if (!policy.advisory) {
      result.cause = cause;
      open = judge.open;
    }
  }
  result.metrics.insert(result.metrics.end(),
                        {mean, startup, shown(metric::kMedianCall, calmest.times->median_ns),
                         shown(metric::kP99Call, calmest.times->p99_ns),
                         shown(metric::kWorstCall, calmest.times->worst_ns)});
  const bool may_be_unsteady =
      count_slowing(watched) > 0 || (before && (before->slows || before->work_varies));
  return open || (may_be_unsteady && watched.size() < kProcessesForSameCalls);
}

std::vector<std::string> CallGrowth::phrases() const {
  std::vector<std::string> phrases;
  if (mean_factor > 1) {
    phrases.push_back(fmt::format("{} {}", metric::kMeanTime, format_change(mean_factor)));
  }
  if (startup_ns > 0) {
    phrases.push_back(fmt::format("{} +{}", metric::kStartupTime, format_time(startup_ns)));
  }
  return phrases;
}

CallGrowth call_growth(const Baseline& before, const Baseline& now, double time_ratio,
                       double threshold) {
  CallGrowth growth;
  if (!before.call_summary || !now.call_summary) {
    return growth;
  }
  const CallSummary& was = *before.call_summary;
  const CallSummary& is = *now.call_summary;
  const double machine = now.time.step_ns() / before.time.step_ns() / time_ratio;
  const double stalls = (1 + std::ranges::min(is.stall_shares)) /
                        (1 + std::ranges::max(was.stall_shares) / std::min(machine, 1.0));
  if (std::min(stalls, stalls * time_ratio) > 1 + threshold) {
    growth.mean_factor =
        (1 + quantile(is.stall_shares, 0.5)) / (1 + quantile(was.stall_shares, 0.5));
  }
  if (is.startup_ns >
      startup_limit_ns(was.startup_ns * std::max(machine, 1.0), now.time.step_ns(), threshold)) {
    growth.startup_ns = is.startup_ns - was.startup_ns;
  }
  return growth;
}

}  // namespace perfgate
