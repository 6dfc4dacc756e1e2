#include "gate/acceptance.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "io/text.h"
#include "store/store.h"

namespace perfgate {
namespace {

/// Makes `baseline` what the metric is measured from, without changing today's value.
void rebase(Metric& metric, double baseline) {
  if (baseline == metric.baseline) {
    return;
  }
  const double factor = *metric.baseline / baseline;
  metric.baseline = baseline;
  metric.ratio = baseline > 0 ? std::optional(metric.current / baseline) : std::nullopt;
  if (metric.low && metric.high) {
    *metric.low *= factor;
    *metric.high *= factor;
  }
  for (double& sample : metric.baseline_samples) {
    sample /= factor;
  }
  if (metric.verdict == Verdict::kImproved) {
    metric.verdict = Verdict::kPass;  // It only used less than was accepted.
  }
}

/// Takes the workspaces out of a baseline that counted them as the step's own.
Memory counted_like(const Memory& now, Memory before) {
  const std::int64_t workspace = before.workspace_bytes ? 0 : now.workspace_bytes.value_or(0);
  before.total_bytes -= std::min(workspace, before.total_bytes);
  before.first_call_bytes -= std::min(workspace, before.first_call_bytes);
  return before;
}

}  // namespace

Acceptance::Acceptance(const Snapshot& base, const Snapshot& branch, const CaseId& id,
                       const Environment& here, double threshold)
    : here_(here), threshold_(threshold) {
  const std::string file = baseline_file_name(id);
  if (base.unreadable.contains(file)) {
    return;  // Neither the old reason nor the old size is known.
  }
  for (const auto& [key, now] : branch.classes_of(file)) {
    if (now.environment.device != here.device || !has_new_reason(base, now)) {
      continue;
    }
    const Edit edit{base.find(file, key), &now};
    if (now.environment == here) {
      edits_.assign(1, edit);
      return;
    }
    edits_.push_back(edit);
  }
}

Memory Acceptance::raise(const Memory& base) const {
  Memory raised = base;
  for (const Edit& edit : edits_) {
    const bool applies = scope_between(edit.now->environment, here_) >= Scope::kMemory;
    const Memory was =
        edit.before != nullptr ? counted_like(edit.now->memory, edit.before->memory) : Memory{};
    for (const MetricKind& kind : kMetrics) {
      const std::int64_t now = kind.read(edit.now->memory).value_or(0);
      const std::int64_t before = kind.read(was).value_or(0);
      if (!kind.gates_on_growth() || !kind.read(base) || now <= before) {
        continue;
      }
      auto allowed = static_cast<double>(now);
      if (edit.before != nullptr && !applies) {
        // Other kernels take other scratch, so the growth carries over in bytes or in proportion.
        const auto measured = static_cast<double>(*kind.read(base));
        const auto stored = static_cast<double>(before);
        allowed =
            std::max(measured + allowed - stored, before > 0 ? measured * allowed / stored : 0);
      }
      kind.write(std::max<std::int64_t>(*kind.read(raised), std::llround(allowed)), raised);
    }
  }
  return raised;
}

double Acceptance::time_factor(const std::string& clock) const {
  double factor = 1;
  for (const Edit& edit : edits_) {
    // A clock that is stored for the first time has no growth of its own.
    const bool is_new = edit.before != nullptr && edit.before->find_clock(clock) == nullptr &&
                        edit.now->find_clock(clock) != nullptr;
    factor = std::max(factor, time_ratio(edit.before, *edit.now, is_new ? metric::kTime : clock));
  }
  return factor > 1 + threshold_ / 2 ? factor : 1;
}

void Acceptance::raise(Timings& base) const {
  for (const MetricKind& clock : clocks()) {
    Rounds& rounds = base.*clock.rounds;
    if (const auto times = rounds.find(series::kCase); times != rounds.end()) {
      const double factor = time_factor(clock.name);
      for (double& time : times->second) {
        time *= factor;
      }
    }
  }
}

CallGrowth Acceptance::raise(CallSummary& base) const {
  CallGrowth most;
  for (const Edit& edit : edits_) {
    // Where the base has stored none, its live build stands in.
    Baseline before = edit.before != nullptr ? *edit.before : *edit.now;
    if (edit.before == nullptr || !before.call_summary) {
      before.call_summary = base;
    }
    const CallGrowth growth =
        call_growth(before, *edit.now, time_ratio(&before, *edit.now, metric::kTime), 0);
    most = {std::max(most.mean_factor, growth.mean_factor),
            std::max(most.startup_ns, growth.startup_ns)};
  }
  most.mean_factor = most.mean_factor > 1 + threshold_ / 2 ? most.mean_factor : 1;
  for (double& share : base.stall_shares) {
    share = (1 + share) * most.mean_factor - 1;
  }
  base.sure_share = (1 + base.sure_share) * most.mean_factor - 1;
  base.startup_ns += most.startup_ns;
  return most;
}

void Acceptance::restate(const Memory& base, CaseResult& result, const CallGrowth& calls) const {
  std::vector<std::string> sizes;
  for (Metric& judged : result.metrics) {
    const MetricKind& kind = kind_of(judged.name);
    const bool timed = kind.gating == Gating::kClock;
    if (judged.baseline && kind.gating == Gating::kMean) {
      const bool on_gpu = result.find(metric::kHostTime) != nullptr;
      rebase(judged, *judged.baseline / time_factor(on_gpu ? metric::kHostTime : metric::kTime));
    } else if (judged.baseline && kind.gating == Gating::kStartup) {
      rebase(judged, *judged.baseline - calls.startup_ns);
    }
    if (!judged.baseline || !(timed || kind.gates_on_growth())) {
      continue;
    }
    const double raised = *judged.baseline;
    const double measured =
        timed ? raised / time_factor(judged.name) : static_cast<double>(*kind.read(base));
    if (measured == raised) {
      continue;
    }
    rebase(judged, measured);
    const std::string amount = format_value(kind.unit, raised);
    sizes.push_back(fmt::format(
        "{} {}", judged.name, measured > 0 ? format_change(raised / measured) : "up to " + amount));
  }
  std::ranges::move(calls.phrases(), std::back_inserter(sizes));
  if (sizes.empty()) {
    return;
  }
  std::set<std::string> reasons;
  for (const Edit& edit : edits_) {
    reasons.insert(edit.now->reason);
  }
  if (result.verdict == Verdict::kImproved) {
    result.verdict = overall_verdict(result.metrics);
  }
  result.notes.push_back(
      fmt::format("{}{}; reason: {}", kAcceptedNote, join(sizes, ", "), join(reasons, "; ")));
}

}  // namespace perfgate
