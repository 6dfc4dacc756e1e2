#include "judge/calls.h"

#include <algorithm>

#include "judge/cache_loss.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

/// A start-up is timed once in a process, and with no control, so only gross growth fails.
constexpr double kStartupFactor = 1.5;
/// A short start-up is mostly page faults, whose cost in a VM moves by several times.
constexpr double kStartupSlackNs = 20e6;
/// Stalls come in runs, so what they share by chance can be this many times what is expected.
constexpr double kChances = 4;

Metric call_metric(const char* name, double now_ns, const Metric& time) {
  return {
      .name = name, .unit = Unit::kNanoseconds, .shown_only = time.shown_only, .current = now_ns};
}

Finding shown(const char* name, double now_ns, Verdict verdict = Verdict::kPass) {
  return {{.name = name,
           .unit = Unit::kNanoseconds,
           .verdict = verdict,
           .shown_only = true,
           .current = now_ns}};
}

}  // namespace

Finding judge_stalls(const CallChange& change) {
  const Metric& time = change.time;
  Metric mean = call_metric(metric::kMeanTime, time.current * (1 + change.now.hidden_share), time);
  const double before_ns = *time.baseline * (1 + change.before.hidden_share);
  const double ratio = mean.current / before_ns;
  mean.baseline = before_ns;
  mean.ratio = ratio;
  mean.threshold = change.threshold;
  const auto with_stalls = [&](double share, double stored) -> Agreed {
    // A stall that works keeps its share on another machine, and one that waits keeps its length.
    const double expected = std::clamp(share, stored / std::max(change.machine, 1.0),
                                       stored / std::min(change.machine, 1.0));
    // Work may only have moved between typical calls and rare ones, so the mean must bear it out.
    const double growth =
        std::clamp((1 + share) / (1 + expected), std::min(ratio, 1.0), std::max(ratio, 1.0));
    return {before_ns * growth, change.processes};
  };
  const double accepted_ns = before_ns * change.accepted_stalls;
  // Stalls on the same calls of every process are the step's own. Where there are so many that
  // they may have met by chance, it takes more processes to show that.
  const Bound same{accepted_ns * (1 + change.threshold / 2), before_ns / (1 + change.threshold)};
  const Agreed sure = with_stalls(change.now.sure_share, change.before.sure_share);
  const double beyond_chance =
      std::max(0.0, change.now.sure_share - kChances * change.chance_share);
  const bool may_be_chance =
      sure.value > same.limit &&
      with_stalls(beyond_chance, change.before.sure_share).value <= same.limit;
  const Finding on_same_calls =
      by_agreement(mean, sure, same, may_be_chance ? change.processes + 1 : kFirstTest);
  // Others may be the machine's, so they must be larger, and in more processes.
  const Finding on_any_calls = by_agreement(
      mean, with_stalls(change.now.hidden_share, std::ranges::max(change.before.stall_shares)),
      {accepted_ns * (1 + change.threshold)}, kSecondTest);
  const Finding& worse =
      on_any_calls.metric.verdict < on_same_calls.metric.verdict ? on_any_calls : on_same_calls;
  if (worse.metric.verdict != Verdict::kPass || time.verdict == Verdict::kPass) {
    return worse;
  }
  mean.verdict = time.verdict;  // It has only moved with the typical call, which gates already.
  mean.shown_only = true;
  return {mean};
}

Finding judge_startup(const CallChange& change) {
  const double before_ns = change.before.startup_ns;
  const double now_ns = change.now.startup_ns;
  Metric startup = call_metric(metric::kStartupTime, now_ns, change.time);
  startup.baseline = before_ns;
  startup.ratio = before_ns > 0 ? std::optional(now_ns / before_ns) : std::nullopt;
  const double accepted_ns = std::max(before_ns, change.accepted_startup_ns);
  const std::int64_t needed = needed_for_noisy_value(change.is_final);
  // A slower machine excuses it only once none of enough processes has met a faster one.
  const double machine = change.processes >= needed ? change.machine : 1;
  const double factor = std::max(kStartupFactor, kStallFactor * machine);
  // Any one call may be a little slower than others, which is long for a slow step.
  const double scatter_ns = (kStallFactor - 1) * *change.time.baseline;
  const double limit_ns =
      std::max(factor * accepted_ns, accepted_ns + kStartupSlackNs) + scatter_ns;
  const Bound bound{
      .limit = limit_ns * std::max(1.0, (1 + change.threshold) / kStartupFactor),
      .better = (before_ns * std::min(change.machine, 1.0) - kStartupSlackNs - scatter_ns) /
                std::max(kStartupFactor, 1 + change.threshold)};
  return by_agreement(startup, {now_ns, change.processes}, bound, needed);
}

double accepted_stalls(const Trial& trial) {
  const double before = 1 + trial.reference.calls.value_or(CallSummary{}).own_share();
  return trial.accepted(metric::kMeanTime, before) / before;
}

std::vector<Finding> judge_calls(const Trial& trial, const Metric& time) {
  const std::vector<Watched> watched = watched_in(trial.evidence.processes);
  if (watched.empty() || time.is_rough()) {
    return {};
  }
  const TimeBaseline* const stored = trial.reference.find_clock(time.name);
  const Evidence& evidence = trial.evidence;
  const double swing =
      stored == nullptr ? 1 : memory_swing(stored->probes, evidence.processes, evidence.others);
  const CallSummary now = *summarise_calls(evidence.processes, trial.policy.threshold, swing);
  std::vector<Finding> findings;
  if (const auto& before = trial.reference.calls; before && time.threshold) {
    const CallChange change{
        *before,
        now,
        std::ssize(watched),
        time,
        std::ranges::min(watched, {}, &Watched::later_ns).later_ns / time.current,
        trial.policy.threshold,
        trial.is_final,
        accepted_stalls(trial),
        trial.accepted(metric::kStartupTime, before->startup_ns),
        chance_share(watched)};
    findings = {judge_stalls(change), judge_startup(change)};
  } else {
    findings = {
        shown(metric::kMeanTime, time.current * (1 + now.hidden_share), Verdict::kNoBaseline),
        shown(metric::kStartupTime, now.startup_ns, Verdict::kNoBaseline)};
  }
  const CallTimes& calls = *calmest(watched).times;
  findings.insert(findings.end(), {shown(metric::kMedianCall, calls.median_ns),
                                   shown(metric::kP99Call, calls.p99_ns),
                                   shown(metric::kWorstCall, calls.worst_ns)});
  return findings;
}

}  // namespace perfgate
