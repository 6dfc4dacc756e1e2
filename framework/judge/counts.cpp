#include "judge/counts.h"

#include <algorithm>

namespace perfgate {
namespace {

/// Absent if no process has counted it.
std::optional<Agreed> least_count(const MetricKind& kind, Processes processes) {
  std::vector<std::int64_t> values;
  for (const Process& process : processes) {
    const auto value = kind.read(process.memory.value_or(Memory{}), process.work);
    if (value && (process.memory || kind.work != nullptr)) {
      values.push_back(*value);
    }
  }
  return values.empty() ? std::nullopt
                        : std::optional(Agreed{static_cast<double>(std::ranges::min(values)),
                                               std::ssize(values)});
}

bool gates(const MetricKind& kind, const Trial& trial) {
  if (kind.gating == Gating::kWork) {
    return trial.reference.work_gates && !trial.policy.advisory;
  }
  return kind.memory != &Memory::first_call_bytes || !trial.evidence.outline.first_call_varies;
}

Finding judge_count(const MetricKind& kind, const Agreed& agreed, const Trial& trial) {
  const Policy& policy = trial.policy;
  Metric metric{.name = kind.name, .unit = kind.unit, .current = agreed.value};
  metric.at_least = trial.evidence.outline.has_compiled_model &&
                    (kind.work != nullptr || kind.memory == &Memory::total_bytes ||
                     kind.memory == &Memory::output_peak_bytes);
  if (const auto stored = trial.reference.counts.find(kind.name);
      stored != trial.reference.counts.end()) {
    metric.baseline = stored->second;
  }
  if (kind.gating == Gating::kLeak) {
    metric.limit = policy.leak_limit_for(kind, *trial.evidence.processes.front().memory);
    return by_agreement(metric, agreed, {*metric.limit}, kSecondOpinion);
  }
  if (kind.gating == Gating::kNever) {
    metric.verdict = Verdict::kPass;
    metric.shown_only = true;
    return {metric};
  }
  metric.threshold = policy.threshold_for(kind);
  if (!metric.baseline) {
    // The time says that the case has no baseline. An advisory one cannot, so its memory must.
    metric.shown_only = !policy.advisory || kind.memory != &Memory::peak_bytes;
    return {metric};
  }
  const double before = *metric.baseline;
  metric.ratio = before > 0 ? std::optional(agreed.value / before) : std::nullopt;
  metric.shown_only = !gates(kind, trial);
  const bool is_heap = kind.optional_memory != nullptr;
  const std::int64_t needed = is_heap ? needed_for_noisy_value(trial.is_final) : kSecondOpinion;
  return by_agreement(metric, agreed,
                      count_bound(kind, policy, before, trial.accepted(kind.name, before)),
                      metric.shown_only ? 1 : needed);
}

}  // namespace

Bound count_bound(const MetricKind& kind, const Policy& policy, double before, double accepted) {
  const auto margin = [&](double value) {
    return std::max(kind.slack, value * policy.threshold_for(kind));
  };
  return {accepted + margin(accepted), before - margin(before)};
}

std::vector<Finding> judge_counts(const Trial& trial) {
  std::vector<Finding> findings;
  for (const MetricKind& kind : kMetrics) {
    if (const std::optional<Agreed> agreed = least_count(kind, trial.evidence.processes)) {
      findings.push_back(judge_count(kind, *agreed, trial));
    }
  }
  return findings;
}

}  // namespace perfgate
