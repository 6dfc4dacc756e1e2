#include "judge/causes/process_cause.h"

#include <algorithm>
#include <cmath>

#include "judge/costs.h"

namespace perfgate {
namespace {

/// A sleep in every second call, more than any process had before, is no accident.
constexpr double kLeastNewSleeps = 0.5;
/// Threads cannot gain more than their number. Where they seem to, they spun on the one core.
constexpr double kMostGainOverThreads = 1.3;

class CostExplainer {
 public:
  CostExplainer(const Costs& before, const Costs& now) : before_(before), now_(now) {}

  [[nodiscard]] Remark faults() const {
    const double block = now_[Cost::kLargestBlockBytes].least;
    const double faulted = growth(Cost::kPageFaults) * ResourceLeak::kPageBytes;
    return {Remark::kPageFaults,
            {},
            {before_[Cost::kPageFaults].typical, now_[Cost::kPageFaults].least,
             block > faulted / 2 ? block : 0}};
  }

  [[nodiscard]] Remark load(const Metric& time) const {
    const double bytes = growth(Cost::kLoadedBytes);
    return {Remark::kLoadGrew,
            {},
            {time.current - *time.baseline,
             bytes > kind_of(metric::kResidentMemory).slack ? bytes : 0}};
  }

  [[nodiscard]] Remark more_cores(double step_ns) const {
    const double cores = growth(Cost::kBusyCores);
    if (growth(Cost::kIdleCores) > cores / 2) {
      return both(Remark::kSpinning, Cost::kIdleCores);
    }
    // On a busy machine, such work may happen to be over before the call is.
    if (const double lingering = now_[Cost::kLingeringNs].most;
        lingering - before_[Cost::kLingeringNs].most > cores * step_ns / 4) {
      return {Remark::kOutlivesStep, {}, {before_[Cost::kLingeringNs].typical, lingering}};
    }
    return both(Remark::kMoreCores, Cost::kBusyCores);
  }

  /// For a step that has slowed by `ratio`.
  [[nodiscard]] std::optional<Remark> slower_threads(double ratio) const {
    const double threads = before_[Cost::kWorkingThreads].least;
    if (threads < 2) {
      return std::nullopt;
    }
    if (now_[Cost::kWorkingThreads].most < threads) {
      return Remark{Remark::kFewerThreads,
                    {},
                    {threads, now_[Cost::kWorkingThreads].most, before_[Cost::kBusyCores].typical,
                     now_[Cost::kBusyCores].typical}};
    }
    if (now_[Cost::kSleeps].typical > before_[Cost::kSleeps].most + kLeastNewSleeps) {
      return both(Remark::kMoreSleeps, Cost::kSleeps);
    }
    // More work would have slowed them on one core alike.
    const double was = before_[Cost::kSpeedUp].typical;
    const double is = now_[Cost::kSpeedUp].typical;
    if (is > 0 && was < kMostGainOverThreads * threads && is * std::sqrt(ratio) < was) {
      return both(Remark::kContention, Cost::kSpeedUp);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] double growth(Cost cost) const {
    return now_[cost].typical - before_[cost].typical;
  }
  [[nodiscard]] Remark both(Remark::Kind kind, Cost cost) const {
    return {kind, {}, {before_[cost].typical, now_[cost].typical}};
  }

  Costs before_;
  Costs now_;
};

}  // namespace

Remarks explain_costs(const Trial& trial, const CaseResult& result, double slowdown) {
  const std::optional<Costs> now = summarise_costs(trial.evidence.processes);
  if (!now || !trial.reference.costs) {
    return {};
  }
  const CostExplainer explainer(*trial.reference.costs, *now);
  Remarks causes;
  if (const auto threads = slowdown > 1 ? explainer.slower_threads(slowdown) : std::nullopt) {
    causes.push_back(*threads);
  }
  for (const Metric& metric : result.metrics) {
    if (!metric.fails()) {
      continue;
    }
    if (metric.name == metric::kCpuTime) {
      causes.push_back(explainer.more_cores(result.step_ns.value_or(0)));
    } else if (metric.name == metric::kPageFaults) {
      causes.push_back(explainer.faults());
    } else if (metric.name == metric::kResidentMemory) {
      causes.push_back({Remark::kResidentGrew, {}, {metric.current - *metric.baseline}});
    } else if (metric.name == metric::kLoadTime) {
      causes.push_back(explainer.load(metric));
    }
  }
  return causes;
}

}  // namespace perfgate
