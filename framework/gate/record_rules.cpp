#include "gate/record_rules.h"

#include <algorithm>

#include "judge/summary.h"
#include "judge/worse.h"
#include "store/upgrade.h"

namespace perfgate {
namespace {

bool any_metric(const CaseResult& result, Verdict verdict) {
  return std::ranges::any_of(result.metrics, [&](const Metric& metric) {
    return metric.verdict == verdict && !metric.shown_only;
  });
}

/// The heap's peak is not exact.
bool differs(const Memory& one, const Memory& other) {
  return std::ranges::any_of(kMetrics, [&](const MetricKind& kind) {
    const std::int64_t change = kind.read(one).value_or(0) - kind.read(other).value_or(0);
    return static_cast<double>(std::abs(change)) > (kind.unit == Unit::kBytes ? kind.slack : 0);
  });
}

bool same_hardware(const Environment& one, const Environment& other) {
  return one.cpu == other.cpu && one.gpu == other.gpu && one.build_type == other.build_type &&
         (one.device != "cpu" || one.kernels == other.kernels);
}

}  // namespace

Baselines with_predecessor(Baselines reference, const Environment& here) {
  const BaselinePtr& nearest = reference.nearest;
  if (nearest && !reference.work) {
    reference.work = nearest;
  }
  if (nearest && same_hardware(nearest->environment, here)) {
    if (!reference.memory && counts_memory_alike(nearest->environment, here)) {
      reference.memory = nearest;
    }
    reference.time = nearest;
  }
  return reference;
}

std::map<std::string, double> grown_time(const BaselinePtr& replaced, const CaseResult& result) {
  auto growth = replaced ? replaced->time_growth : std::map<std::string, double>{};
  for (const Metric& time : result.metrics) {
    if (time.gating() != Gating::kClock || time.verdict == Verdict::kNoBaseline ||
        time.is_rough()) {
      continue;
    }
    double ratio = *time.ratio;
    const Metric* const backstop = result.find(metric::kBackstop);
    if (backstop != nullptr && backstop->verdict == Verdict::kRegressed) {
      ratio = std::max(ratio, *backstop->ratio);  // The replay slowed too, and hid the change.
    }
    double& product = growth.try_emplace(time.name, 1).first->second;
    product = round_to_digits(product * ratio, 6);
  }
  return growth;
}

bool is_undecided(const CaseResult& result) { return any_metric(result, Verdict::kInconclusive); }

void hold_back_what_is_worse(Baseline stored, const Policy& policy, Baseline& fresh) {
  stored.memory = memory_in_terms_of(fresh, stored.memory);
  for (const Metric& metric : compare_baselines(stored, fresh, policy)) {
    const MetricKind& kind = kind_of(metric.name);
    if (metric.fails() && kind.gates_on_growth()) {
      kind.write(*kind.read(stored.memory), fresh.memory);
    } else if (metric.fails() && kind.cost) {
      fresh.costs = stored.costs;
    } else if (metric.fails() && kind.gating != Gating::kClock) {
      fresh.call_summary = stored.call_summary;
    }
  }
}

bool needs_update(const CaseResult& result, const Baseline& stored, const Gated& gated,
                  const CaseRunner& runner, bool has_reason) {
  if (over_own_limit(result)) {
    return false;
  }
  const bool cleared = result.verdict == Verdict::kPass || result.verdict == Verdict::kImproved;
  const bool upgraded = !stored.libtorch.empty() && stored.libtorch != runner.hello().code.libtorch;
  if (cleared && (any_metric(result, Verdict::kImproved) ||
                  stored.advisory != runner.info().advisory || upgraded)) {
    return true;
  }
  const Counts& now = gated.first;
  const bool outdated = std::ranges::any_of(result.metrics, [](const Metric& metric) {
    const MetricKind& kind = kind_of(metric.name);  // Some are only ever of today.
    return !metric.baseline && kind.gating != Gating::kOverhead &&
           (kind.gating != Gating::kNever || kind.memory_key != nullptr);
  });
  const bool is_idle = std::ranges::count(result.notes, Remark::kIdle, &Remark::kind) > 0;
  if ((outdated || may_hold_data(stored)) && !is_idle &&
      overall_verdict(result.metrics) >= Verdict::kNoBaseline) {
    return true;
  }
  // Small changes are left in place without a reason, so that they add up against the baseline.
  // Without its build, the change that the reason is for may not have shown.
  return has_reason && (!cleared || gated.lacked_build || differs(now.memory, stored.memory) ||
                        tally_operators(now.trace) != tally_operators(stored.trace));
}

}  // namespace perfgate
