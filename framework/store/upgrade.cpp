#include "store/upgrade.h"

#include <algorithm>
#include <cmath>

#include "judge/counts.h"

namespace perfgate {

Memory memory_in_terms_of(const Counts& today, Memory stored) {
  const Memory& now = today.memory;
  // It counted cuBLAS's workspaces as the step's own. They may have come after the first call's
  // peak.
  if (!stored.workspace_bytes && now.workspace_bytes) {
    const std::int64_t first_call = today.early_memory.value_or(now).first_call_bytes;
    stored.total_bytes -= std::min(*now.workspace_bytes, stored.total_bytes);
    stored.first_call_bytes = std::clamp(first_call, stored.first_call_bytes - *now.workspace_bytes,
                                         stored.first_call_bytes);
  }
  // It saw only a few early calls, so whatever later ones add today is taken to have been there.
  if (!stored.calls && today.early_memory) {
    for (const auto part : {&Memory::peak_bytes, &Memory::total_bytes, &Memory::first_call_bytes,
                            &Memory::allocations}) {
      const auto early = static_cast<double>(*today.early_memory.*part);
      const auto all = static_cast<double>(now.*part);
      const auto was = static_cast<double>(stored.*part);
      stored.*part = std::llround(early > 0 ? was * all / early : was + all);
    }
  }
  return stored;
}

Reference reference_in_terms_of(const Counts& today, const Baselines& stored) {
  Reference reference = stored.reference();
  for (std::optional<Outline>* const outline : {&reference.outline, &reference.timed_outline}) {
    if (*outline) {
      (*outline)->memory = memory_in_terms_of(today, (*outline)->memory);
    }
  }
  const Work all = count_work(today.trace);
  const Work own = count_own_work(today.trace);
  for (const MetricKind& kind : kMetrics) {
    if (stored.memory && kind.memory != nullptr && kind.scope == Scope::kMemory) {
      reference.counts[kind.name] = static_cast<double>(reference.outline->memory.*kind.memory);
    }
    // Its trace also lacks the operators of helper threads.
    if (stored.work && kind.work != nullptr && may_hold_data(*stored.work)) {
      reference.counts[kind.name] += static_cast<double>(all.*kind.work - own.*kind.work);
    }
  }
  return reference;
}

bool may_hold_data(const Baseline& baseline) { return !baseline.trace.scrubbed; }

std::optional<Baseline> without_data(Baseline stored, const Trace& today, const Policy& policy) {
  const Work was = count_work(stored.trace);
  const Work is = count_own_work(today);
  const bool does_more = std::ranges::any_of(kMetrics, [&](const MetricKind& kind) {
    const auto before = static_cast<double>(kind.read({}, was).value_or(0));
    return kind.work != nullptr &&
           static_cast<double>(is.*kind.work) > count_bound(kind, policy, before, before).limit;
  });
  if (!may_hold_data(stored) || !today.scrubbed || does_more) {
    return std::nullopt;
  }
  stored.trace = today;
  stored.trace_hash = hash_trace(today);
  stored.work = count_work(today);
  stored.drop_replay();
  return stored;
}

}  // namespace perfgate
