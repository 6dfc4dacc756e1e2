#include "judge/count_metrics.h"

#include <algorithm>

namespace perfgate {
namespace {

std::optional<std::int64_t> value_of(const MetricKind& kind, const Memory& memory,
                                     const Work& work) {
  return kind.work != nullptr ? work.*kind.work : kind.read(memory);
}

Metric judge_count(const MetricKind& kind, std::optional<double> before, double now,
                   const Policy& policy, const Memory& memory) {
  Metric metric{.name = kind.name,
                .unit = kind.unit,
                .verdict = Verdict::kPass,
                .baseline = before,
                .current = now};
  if (kind.gating == Gating::kLeak) {
    metric.limit = policy.leak_limit_for(kind, memory);
    metric.verdict = now > metric.limit ? Verdict::kRegressed : Verdict::kPass;
    return metric;
  }
  // Without a baseline, time lacks one too, and says so for the case.
  metric.shown_only = !before || kind.gating == Gating::kNever;
  if (kind.gating == Gating::kNever) {
    return metric;
  }
  metric.threshold = policy.threshold_for(kind);
  metric.ratio = before > 0 ? std::optional(now / *before) : std::nullopt;
  if (!before) {
    metric.verdict = Verdict::kNoBaseline;
  } else if (policy.is_change(kind, *before, now)) {
    metric.verdict = now > before ? Verdict::kRegressed : Verdict::kImproved;
  }
  return metric;
}

}  // namespace

Memory largest_memory(const std::vector<Measurement>& processes) {
  Memory largest;
  for (const Measurement& process : processes) {
    for (const MetricKind& kind : kMetrics) {
      if (const auto value = std::max(kind.read(largest), kind.read(process.counts.memory))) {
        kind.write(*value, largest);
      }
    }
  }
  return largest;
}

Memory counted_as(const Memory& stored, const Counts& now) {
  Memory memory = now.memory;
  if (!stored.calls && now.early_memory) {
    for (const auto part : {&Memory::peak_bytes, &Memory::total_bytes, &Memory::first_call_bytes,
                            &Memory::allocations}) {
      memory.*part = *now.early_memory.*part;
    }
  }
  memory.total_bytes += stored.workspace_bytes ? 0 : memory.workspace_bytes.value_or(0);
  return memory;
}

std::string describe_uncounted_heap(const std::vector<Measurement>& processes) {
  const Memory& memory = processes.back().counts.memory;
  return !memory.calls || memory.heap_peak_bytes
             ? ""
             : "the heap is not counted, as under another allocator, a sanitizer or --without heap";
}

std::vector<Metric> judge_counts(const std::vector<Measurement>& processes,
                                 const Reference& reference, const Policy& policy) {
  const Counts* const stored = reference.counts(Scope::kMemory);
  const Counts* const traced = reference.counts(Scope::kCounts);
  const auto count = traced == nullptr || traced->trace.scrubbed ? count_work : count_own_work;
  std::vector<std::pair<Memory, Work>> seen;
  for (const Measurement& process : processes) {
    const Memory& memory = process.counts.memory;
    seen.emplace_back(stored != nullptr ? counted_as(stored->memory, process.counts) : memory,
                      count(process.counts.trace));
  }
  // Counted again, so that a better formula in a later release applies to both sides.
  const Work stored_work = traced != nullptr ? count_work(traced->trace) : Work{};
  const Counts& first = processes.front().counts;
  // A stored first call with workspaces in it is only an upper bound.
  const bool first_call_is_bound =
      stored != nullptr && !stored->memory.workspace_bytes && first.memory.workspace_bytes > 0;

  std::vector<Metric> metrics;
  for (const MetricKind& kind : kMetrics) {
    const auto value = [&](const auto& counts) {
      return value_of(kind, counts.first, counts.second);
    };
    const std::optional<std::int64_t> least = value(std::ranges::min(seen, {}, value));
    if (!least) {
      continue;
    }
    const Counts* before = reference.counts(kind.scope);
    if (kind.optional_memory != nullptr && before != nullptr && !kind.read(before->memory)) {
      before = reference.counts(Scope::kTime);  // This machine's own may be newer.
    }
    Metric& metric = metrics.emplace_back(judge_count(
        kind, before != nullptr ? value_of(kind, before->memory, stored_work) : std::nullopt,
        static_cast<double>(*least), policy, first.memory));
    // Work stands in for time, unless time is measured against the very same baseline.
    metric.shown_only |= kind.gating == Gating::kWork &&
                         (reference.counts(Scope::kTime) == before || policy.advisory);
    metric.shown_only |=
        kind.memory == &Memory::first_call_bytes &&
        (first.first_call_varies || (first_call_is_bound && metric.verdict != Verdict::kRegressed));
    // An advisory time cannot say that the case has no baseline, so its memory must.
    metric.shown_only &= kind.memory != &Memory::peak_bytes || !policy.advisory;
  }
  return metrics;
}

}  // namespace perfgate
