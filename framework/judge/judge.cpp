#include "judge/judge.h"

#include <algorithm>

#include "judge/blind_spots.h"
#include "judge/calls.h"
#include "judge/causes/explain.h"
#include "judge/clocks.h"
#include "judge/costs.h"
#include "judge/counts.h"
#include "judge/trust.h"

namespace perfgate {
namespace {

/// For a time that wants another process. Every pass by pairs wants a second, so that alone is no
/// doubt.
void weigh_open_time(const Metric& time, std::int64_t processes, Judgement& judgement) {
  const bool is_over = time.current > time.fails_above;
  const double ratio = time.ratio.value_or(1);
  const double change = std::max(ratio, 1 / ratio);
  judgement.is_suspect |= is_over;
  judgement.is_gross |= is_over && change > kGrossChange;
  judgement.doubts_layout |= time.gating() == Gating::kClock && change <= kGrossChange &&
                             (processes >= kSecondOpinion || change > 1 + *time.threshold / 2);
}

/// A backstop passes on its estimate alone, so one that is halfway to its limit gets more looks.
bool wants_controls(const Finding& finding) {
  const Metric& metric = finding.metric;
  if (metric.name == metric::kBackstop && metric.ratio > 1 + *metric.threshold / 2) {
    return true;
  }
  return metric.name == metric::kOverhead ||
         (finding.need != Need::kNothing && metric.name != metric::kTime);
}

/// The worst verdict, and the largest need.
Judgement combine(const Evidence& evidence, const std::vector<Finding>& findings) {
  Judgement judgement{result_for(evidence.info, evidence.binary, evidence.environment),
                      Need::kNothing};
  CaseResult& result = judgement.result;
  result.strict = evidence.policy.strict;
  result.processes = std::ssize(evidence.processes);
  result.verdict = Verdict::kSkipped;
  for (const auto& [metric, need] : findings) {
    if (!metric.shown_only && metric.verdict < result.verdict) {
      result.verdict = metric.verdict;
      result.decided_by = metric.name;
    }
    if (!metric.name.empty()) {
      result.metrics.push_back(metric);
    }
    judgement.need = std::max(judgement.need, need);
    if (need == Need::kProcess) {
      weigh_open_time(metric, result.processes, judgement);
    }
  }
  judgement.wants_controls =
      result.find(metric::kBackstop) == nullptr || std::ranges::any_of(findings, wants_controls);
  return judgement;
}

/// Single calls and processor time are held against the time that the host saw.
std::optional<Metric> host_time_in(const std::vector<Finding>& findings) {
  for (const char* name : {metric::kHostTime, metric::kTime}) {
    for (const Finding& finding : findings) {
      if (finding.metric.name == name) {
        return finding.metric;
      }
    }
  }
  return std::nullopt;
}

Judgement hear(const Trial& trial, const Remarks& blind_spots) {
  std::vector<Finding> findings = judge_clocks(trial);
  const auto add = [&](const std::vector<Finding>& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  const std::optional<Metric> time = host_time_in(findings);
  add(time ? judge_calls(trial, *time) : std::vector<Finding>{});
  add(judge_counts(trial));
  add(time ? judge_costs(trial, *time) : std::vector<Finding>{});
  findings.push_back(judge_blind_spots(trial, blind_spots));
  return combine(trial.evidence, findings);
}

Judgement judge(const Evidence& evidence, bool could_go_on) {
  Trial trial(evidence);
  const Remarks blind_spots = find_blind_spots(trial);
  Judgement judgement = hear(trial, blind_spots);
  const CaseResult& result = judgement.result;
  if (result.processes < evidence.policy.least_processes && could_go_on) {
    judgement.need = Need::kPlainProcess;
    judgement.wants_controls = true;
  }
  const std::optional<CallSummary>& before = trial.reference.calls;
  const auto has_clock = [&](Verdict verdict) {
    return std::ranges::any_of(result.metrics, [&](const Metric& metric) {
      return metric.verdict == verdict && !metric.shown_only && metric.gating() == Gating::kClock;
    });
  };
  const Standing standing{.has_failed = result.verdict == Verdict::kRegressed,
                          .is_suspect = judgement.is_suspect && !has_clock(Verdict::kRegressed),
                          .has_open_clock = has_clock(Verdict::kInconclusive),
                          .is_hopeless = trial.unsteady && before && !before->is_steady()};
  const bool is_cut_short = evidence.processes.front().is_cut_short;
  if (judgement.need != Need::kNothing) {
    if (judgement.need >= Need::kProcess && could_go_on && !is_final_test(evidence, standing)) {
      const bool will_fail = judgement.is_gross || standing.has_failed;
      judgement.need = is_cut_short && !will_fail ? Need::kWholePass : judgement.need;
      return judgement;
    }
    trial.is_final = true;
    judgement = hear(trial, blind_spots);
    const bool pairs_could_decide = result.verdict == Verdict::kInconclusive &&
                                    kind_of(result.decided_by).gating == Gating::kClock &&
                                    evidence.against == Against::kStoredTimes &&
                                    may_pair(trial.reference, trial.policy);
    judgement.need = pairs_could_decide ? Need::kPairs : Need::kNothing;
  }
  if (is_cut_short && result.verdict != Verdict::kRegressed) {
    judgement.need = Need::kWholePass;
  }
  explain(trial, blind_spots, judgement.result);
  return judgement;
}

}  // namespace

Judgement judge_in_turn(const Evidence& evidence,
                        const std::function<bool(const Judgement&)>& add_process) {
  Judgement judgement;
  while (judgement.need >= Need::kProcess) {
    const bool could_go_on = add_process(judgement);
    judgement = judge(evidence, could_go_on);
  }
  return judgement;
}

Judgement judge_again(const Evidence& evidence) {
  Evidence so_far = evidence;
  so_far.processes.clear();
  so_far.others.clear();
  return judge_in_turn(so_far, [&](const Judgement& /*any*/) {
    const std::size_t next = so_far.processes.size();
    so_far.processes.push_back(evidence.processes.at(next));
    if (!evidence.others.empty()) {
      so_far.others.push_back(evidence.others.at(next));
    }
    return next + 1 < evidence.processes.size();
  });
}

}  // namespace perfgate
