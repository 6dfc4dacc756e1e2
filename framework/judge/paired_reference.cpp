#include <algorithm>
#include <numbers>

#include "io/text.h"
#include "judge/reference.h"
#include "judge/summary.h"
#include "judge/time_metrics.h"

namespace perfgate {
namespace {

/// The most that probes have been seen to misjudge a step by, on a shared runner.
constexpr double kProbeMisjudgement = 0.17;
/// What they add for a step that is bound by memory, whose pages differ from run to run.
constexpr double kMemoryMisjudgement = 0.1;
/// A backstop that cannot yet rule this out asks for more processes.
constexpr double kGrossSlowdown = 0.25;
/// Stored times decide only where that is a small part of the threshold, and the threshold is
/// itself about twice the least that they can confirm.
constexpr double kMisjudgementsInThreshold = 2.4;
constexpr double kLeastStoredThreshold = 0.075;

/// A verdict by stored times counts only beyond what their control can misjudge.
Metric as_backstop(Metric time, double misjudgement, bool final_test) {
  const double margin = std::max(misjudgement, *time.threshold / (final_test ? 1 : 2));
  const bool confirmed = time.verdict == Verdict::kRegressed;
  if (time.verdict > Verdict::kInconclusive) {
    time.verdict = Verdict::kPass;
  } else if (*time.ratio <= 1 + (confirmed ? misjudgement : margin)) {
    const bool is_sure = final_test || *time.high < 1 + std::max(kGrossSlowdown, 1.5 * margin);
    time.verdict = is_sure ? Verdict::kPass : Verdict::kInconclusive;
  } else if (!final_test && *time.low < 1 + misjudgement / 2) {
    time.verdict = Verdict::kInconclusive;
  }
  time.name = metric::kBackstop;
  time.threshold = std::max(misjudgement, *time.threshold);
  time.detectable.reset();
  time.samples.clear();
  time.baseline_samples.clear();
  return time;
}

/// Puts a pair's verdict on the scale of the stored time.
Metric on_scale_of(const Metric& stored, Metric paired) {
  const double scale = stored.baseline.value_or(*paired.baseline) / *paired.baseline;
  *paired.baseline *= scale;
  paired.current *= scale;
  for (std::vector<double>* const samples : {&paired.samples, &paired.baseline_samples}) {
    for (double& sample : *samples) {
      sample *= scale;
    }
  }
  return paired;
}

std::vector<Metric> unchanged_clocks(const std::vector<Metric>& metrics) {
  std::vector<Metric> times;
  for (const Metric& time : metrics) {
    if (time.gating() == Gating::kClock && time.baseline) {
      times.push_back({.name = time.name,
                       .unit = time.unit,
                       .verdict = Verdict::kPass,
                       .shown_only = time.shown_only,
                       .baseline = time.baseline,
                       .current = *time.baseline,
                       .ratio = 1,
                       .threshold = time.threshold});
    }
  }
  return times;
}

}  // namespace

bool needs_pairs(const StoredReference& reference, const Policy& policy) {
  const double misjudgement = kProbeMisjudgement * reference.probe_share();
  return policy.threshold <
         std::max(kLeastStoredThreshold, kMisjudgementsInThreshold * misjudgement);
}

void PairedReference::judge_time(const std::vector<Timings>& processes, const Policy& policy,
                                 bool final_test, CaseResult& result) const {
  LiveReference live;
  live.timings = other;
  const TimeBaseline& recorded = stored.time->time;
  live.likely_spread =
      std::numbers::sqrt2 * robust_spread(logs(recorded.replay.value_or(recorded.probes).ratios));
  CaseResult by_pairs;
  stored.judge_time(processes, for_second_test(policy), final_test, result);
  if (own.empty()) {
    by_pairs.metrics = unchanged_clocks(result.metrics);
  } else {
    live.judge_time(own, policy, final_test, by_pairs);
  }
  result.control = name;

  const bool replayed = processes.front().rounds.contains(series::kReplay);
  const auto& shares =
      (replayed ? recorded.replay.value_or(recorded.probes) : recorded.probes).shares;
  const auto memory = shares.find(series::kMemory);
  const double misjudgement = kProbeMisjudgement * (replayed ? stored.probe_share() : 1) +
                              (memory == shares.end() ? 0 : kMemoryMisjudgement * memory->second);
  std::vector<Metric> backstops;
  for (Metric& time : result.metrics) {
    if (time.gating() == Gating::kBackstop) {
      backstops.push_back(time);
    } else if (const Metric* const paired = by_pairs.find(time.name)) {
      if (time.threshold && !time.shown_only) {
        backstops.push_back(as_backstop(time, misjudgement, final_test));
      }
      time = on_scale_of(time, *paired);
    }
  }
  for (const Metric& paired : by_pairs.metrics) {
    if (result.find(paired.name) == nullptr) {  // The trace beside its controls was lost.
      const TimeBaseline* const clock = stored.time->find_clock(paired.name);
      result.metrics.push_back(
          clock == nullptr ? paired : on_scale_of({.baseline = clock->step_ns()}, paired));
    }
  }
  std::erase_if(result.metrics,
                [](const Metric& one) { return one.gating() == Gating::kBackstop; });
  if (backstops.empty()) {
    return;
  }
  const Metric& worst = result.metrics.emplace_back(std::ranges::min(
      backstops, {}, [](const Metric& one) { return std::pair(one.verdict, -*one.ratio); }));
  if (overall_verdict(result.metrics) == Verdict::kPass && *worst.low > 1 + policy.threshold / 2) {
    result.notes.push_back(
        fmt::format("it reads {} against the stored time, as its reference does, which the machine "
                    "alone can explain",
                    format_change(*worst.ratio)));
  }
}

const char* PairedReference::explain_backstop() const {
  return "the reference build is as slow today: look for what both share, such as a variable "
         "or a library of the system's";
}

}  // namespace perfgate
