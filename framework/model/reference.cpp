#include "model/reference.h"

#include <cmath>

namespace perfgate {

Outline outline_of(const Counts& counts) {
  const std::vector<Call>& calls = counts.trace.calls;
  const bool cannot_record = !calls.empty() && std::ranges::none_of(calls, &Call::grad_mode);
  return {.memory = counts.memory,
          .work = count_work(counts.trace),
          .own_operators = count_own_work(counts.trace).operators,
          .steps = std::ssize(counts.trace.steps),
          .operators = tally_operators(counts.trace),
          .settings = counts.settings,
          .twin_peak_bytes = counts.twin_peak_bytes.value_or(0),
          .first_call_varies = counts.first_call_varies,
          .resource_leak = counts.resource_leak,
          .graph_nodes = !counts.graph_nodes && cannot_record ? 0 : counts.graph_nodes,
          .has_compiled_model = counts.has_compiled_model,
          .leak_site = counts.leak_site};
}

const TimeBaseline* Reference::find_clock(const std::string& name) const {
  const auto found = clocks.find(name);
  return found == clocks.end() ? nullptr : &found->second;
}

void Reference::drop_replay() {
  for (auto& [name, clock] : clocks) {
    clock.replay.reset();
  }
}

Reference Baselines::reference() const {
  Reference reference;
  // Counted again, so that a better formula in a later release applies to both sides.
  const Work counted_work = work ? count_work(work->trace) : Work{};
  for (const MetricKind& kind : kMetrics) {
    const StoredBaseline* from = (kind.scope == Scope::kCounts ? work : memory).get();
    if (kind.scope == Scope::kTime || (from != nullptr && !kind.read(from->memory, counted_work))) {
      from = time.get();  // This machine's own baseline may have a metric that the other lacks.
    }
    if (const auto value = from != nullptr ? kind.read(from->memory, counted_work) : std::nullopt) {
      reference.counts[kind.name] = static_cast<double>(*value);
    }
  }
  reference.work_gates = work != time;
  const BaselinePtr& counted = memory ? memory : work;
  if (counted) {
    reference.outline = outline_of(*counted);
  }
  if (!time) {
    reference.step_elsewhere_ns = nearest ? std::optional(nearest->time.step_ns()) : std::nullopt;
    return reference;
  }
  for (const MetricKind& clock : clocks()) {
    if (const TimeBaseline* const stored = time->find_clock(clock.name)) {
      reference.clocks[clock.name] = *stored;
    }
  }
  if (!allow_replay) {
    reference.drop_replay();
  }
  if (time != counted) {
    reference.timed_outline = outline_of(*time);
  }
  reference.calls = time->call_summary;
  reference.costs = time->costs;
  reference.profile = time->profile;
  reference.kernels = time->kernels.value_or(Profile{});
  reference.gpu_clock_mhz = time->gpu_clock_mhz;
  reference.own_wait_share = time->own_wait_share;
  return reference;
}

std::int64_t Baselines::calls() const {
  for (const BaselinePtr& counted : {memory, time, nearest}) {
    if (counted && counted->memory.calls) {
      return *counted->memory.calls;
    }
  }
  return 0;
}

std::int64_t Baselines::plain_calls() const {
  return time && time->costs ? std::llround((*time->costs)[Cost::kCalls].most) : 0;
}

}  // namespace perfgate
