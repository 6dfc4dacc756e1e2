#include "gate/acceptance.h"

#include <algorithm>
#include <set>

#include "io/text.h"
#include "judge/worse.h"
#include "store/store.h"
#include "store/upgrade.h"

namespace perfgate {
namespace {

/// `before`, with a zero for each count and share that only `now` has. With no `before`, its times
/// are those that `now` was first held against.
Baseline with_zeros(const Baseline* before, const Baseline& now) {
  Baseline was = before != nullptr ? *before : now;
  if (before == nullptr) {
    was.memory = {};
    was.call_summary.reset();
    was.costs.reset();
    was.recorded.clear();
    was.time_growth.clear();
  }
  was.memory = memory_in_terms_of(now, was.memory);
  for (const MetricKind& kind : kMetrics) {
    if (kind.gates_on_growth() && !kind.read(was.memory)) {
      kind.write(0, was.memory);
    }
  }
  was.call_summary = was.call_summary.value_or(CallSummary{.stall_shares = {0}});
  return was;
}

void allow_growth(const Baseline* before, const Baseline& now, const Environment& here,
                  const Policy& policy, Acceptance& accepted) {
  const Baseline was = with_zeros(before, now);
  const bool knew_calls = before != nullptr && before->call_summary;
  for (const Metric& metric : compare_baselines(was, now, policy)) {
    if (metric.shown_only || metric.verdict > Verdict::kInconclusive) {
      continue;
    }
    Allowance& allowed = accepted.metrics[metric.name];
    const auto raise = [](double& part, double value) { part = std::max(part, value); };
    const double amount = metric.current - *metric.baseline;
    if (metric.gating() == Gating::kClock) {
      raise(allowed.factor, *metric.ratio);
    } else if (metric.gating() == Gating::kMean) {
      raise(knew_calls ? allowed.factor : allowed.least,
            (1 + now.call_summary->own_share()) / (1 + was.call_summary->own_share()));
    } else if (metric.gating() == Gating::kStartup) {
      raise(knew_calls ? allowed.amount : allowed.least, amount);
    } else if (const std::optional<Cost> cost = kind_of(metric.name).cost) {
      raise(allowed.amount,
            cost == Cost::kLoadNs ? amount : (*now.costs)[*cost].most - (*was.costs)[*cost].most);
    } else if (before == nullptr || !kind_of(metric.name).read(before->memory) ||
               scope_between(now.environment, here) >= Scope::kMemory) {
      raise(allowed.least, metric.current);
    } else {
      // Other kernels take other scratch, so the growth carries over in bytes or in proportion.
      raise(allowed.factor, metric.ratio.value_or(1));
      raise(allowed.amount, amount);
    }
  }
  for (const MetricKind& kind : kMetrics) {
    if (kind.cost && now.costs && !was.costs) {  // Nothing says what part of it is new.
      double& least = accepted.metrics[kind.name].least;
      least = std::max(least, (*now.costs)[*kind.cost].most);
    }
  }
  for (const MetricKind& clock : clocks()) {
    // A clock that is stored for the first time has no growth of its own.
    if (was.find_clock(clock.name) == nullptr && now.find_clock(clock.name) != nullptr &&
        accepted.metrics.contains(metric::kTime)) {
      accepted.metrics[clock.name] = accepted.metrics.at(metric::kTime);
    }
  }
}

}  // namespace

Acceptance find_accepted(const Snapshot& base, const Snapshot& branch, const CaseId& id,
                         const Environment& here, const Policy& policy) {
  const std::string file = baseline_file_name(id);
  if (base.unreadable.contains(file)) {
    return {};  // Neither the old reason nor the old size is known.
  }
  const Baseline* const own = branch.find(file, environment_key(here));
  const bool only_own = own != nullptr && has_new_reason(base, *own);
  Acceptance accepted;
  std::set<std::string> reasons;
  for (const auto& [key, now] : branch.classes_of(file)) {
    if (only_own ? &now == own
                 : now.environment.device == here.device && has_new_reason(base, now)) {
      allow_growth(base.find(file, key), now, here, policy, accepted);
      reasons.insert(now.reason);
    }
  }
  accepted.reason = join(reasons, "; ");
  return accepted;
}

}  // namespace perfgate
