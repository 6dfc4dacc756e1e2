#include "judge/call_metrics.h"

#include <algorithm>
#include <cmath>

#include "io/text.h"
#include "judge/summary.h"

namespace perfgate {
namespace {

/// Noise only adds to a call's time, so a failure is what all of this many processes show. Stalls
/// on the same calls of each are the step's own. Others may be the machine's, and must be larger.
constexpr std::size_t kProcessesForSameCalls = 3;
constexpr std::size_t kProcessesForAnyCalls = 6;
constexpr double kThresholdsForAnyCalls = 1.5;
constexpr std::size_t kProcessesForStartup = 5;
/// A busy machine gives most processes some calls that are a little slow. Up to these, such calls
/// are not worth another process.
constexpr double kThresholdsForMildStalls = 0.8;
constexpr double kStartupNoiseNs = 20e6;

/// Start-up fails above this many times the stored one, plus a fixed time and a part of a step.
/// A much slower machine or a larger threshold raises that in proportion.
constexpr double kStartupFactor = 1.5;
constexpr double kStartupMachineMargin = 1.2;
constexpr double kStartupSlackNs = 5e6;
constexpr double kStartupSlackSteps = 0.25;
/// A short start-up is mostly page faults, whose cost in a VM moves by several times.
constexpr double kPageFaultFactor = 5;

double startup_limit_ns(double stored_ns, double machine, double step_ns, double threshold) {
  const double grown =
      std::max(kStartupFactor, kStartupMachineMargin * machine) * stored_ns + kStartupSlackNs;
  const double faulted =
      std::min(kPageFaultFactor * stored_ns + 2 * kStartupSlackNs, stored_ns + kStartupNoiseNs);
  return (std::max(grown, faulted) + kStartupSlackSteps * step_ns) *
         std::max(1.0, (1 + threshold) / kStartupFactor);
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
    const double most = std::ranges::max(before.stall_shares);
    const double any_calls = growth(quantile(gross, 1.0 / 3), most);
    // Noise while recording raised the usual share, but not the sure one.
    const auto has_grown = [&](double share, double gross_share) {
      return growth(share, usual) > 1 + kThresholdsForMildStalls * threshold ||
             growth(gross_share, before.sure_share) > half;
    };
    const bool suspect =
        has_grown(calmest.stall_share, std::ranges::min(gross)) && mean.ratio > half;
    const bool on_same_calls =
        has(kProcessesForSameCalls) && has_grown(share_on_same_calls(watched, /*only_gross=*/false),
                                                 share_on_same_calls(watched, /*only_gross=*/true));
    const bool on_any_calls = watched.size() >= kProcessesForAnyCalls &&
                              any_calls > 1 + kThresholdsForAnyCalls * threshold;
    if (suspect && (on_same_calls || on_any_calls)) {
      mean.verdict = Verdict::kRegressed;
      cause.push_back(describe_stalls(calmest, before.sure_share));
    } else if (suspect && (!has(kProcessesForSameCalls) ||
                           growth(calmest.stall_share, most) >= 1 + threshold)) {
      mean.verdict = Verdict::kInconclusive;
      open = true;
    } else {
      mean.verdict = follow_clock(*mean.ratio);
    }
  }

  /// The mean's verdict where no stall has been added.
  [[nodiscard]] Verdict follow_clock(double ratio) const {
    const double half = 1 + threshold / 2;
    const bool fewer_stalls = (1 + calmest.stall_share) * (1 + threshold) * std::max(machine, 1.0) <
                              1 + before.sure_share;
    if (time.verdict == Verdict::kInconclusive ||
        (time.verdict == Verdict::kRegressed && ratio > half)) {
      return time.verdict;
    }
    const bool better = (fewer_stalls || time.verdict == Verdict::kImproved) && ratio < 1 / half;
    return better ? Verdict::kImproved : Verdict::kPass;
  }

  void judge_startup(Metric& startup, std::vector<std::string>& cause) {
    const double stored = before.startup_ns;
    const double step_ns = *time.baseline;
    // The least start-up is likeliest to be from the process that found the machine fastest.
    const double slower = std::ranges::min(watched, {}, &Watched::later_ns).later_ns / time.current;
    startup.baseline = stored;
    startup.ratio = stored > 0 ? std::optional(startup.current / stored) : std::nullopt;
    const double doubtful_ns =
        has(kProcessesForSameCalls)
            ? 0
            : std::min(startup.current - startup_ns(watched, /*only_gross=*/true), kStartupNoiseNs);
    if (startup.current - doubtful_ns <=
        startup_limit_ns(stored, has(kProcessesForStartup) ? slower : 1, step_ns, threshold)) {
      const bool less = startup_limit_ns(startup.current / std::min(machine, 1.0), 1, step_ns,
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
  Metric mean = shown(metric::kMeanTime, time.current * (1 + own_hidden_share(watched)),
                      Verdict::kNoBaseline);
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
  const auto stalls = [&](double share, double stored) {
    return (1 + share) / (1 + stored / std::min(machine, 1.0));
  };
  const double least =
      std::max(stalls(is.sure_share, was.sure_share),
               stalls(std::ranges::min(is.stall_shares), std::ranges::max(was.stall_shares)) /
                   (1 + threshold));
  if (least * std::min(time_ratio, 1.0) > 1 + threshold) {
    growth.mean_factor =
        std::max((1 + is.sure_share) / (1 + was.sure_share),
                 (1 + quantile(is.stall_shares, 0.5)) / (1 + quantile(was.stall_shares, 0.5)));
  }
  if (is.startup_ns > startup_limit_ns(was.startup_ns, machine, now.time.step_ns(), threshold)) {
    growth.startup_ns = is.startup_ns - was.startup_ns;
  }
  return growth;
}

}  // namespace perfgate
