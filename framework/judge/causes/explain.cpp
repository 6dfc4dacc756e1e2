#include "judge/causes/explain.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "judge/blind_spots.h"
#include "judge/calls.h"
#include "judge/causes/cause.h"
#include "judge/clocks.h"
#include "judge/costs.h"
#include "judge/processes.h"

namespace perfgate {
namespace {

constexpr double kNotedClockChange = 0.03;
constexpr std::int64_t kMostStoredOperators = 50;

/// The items and bytes a second, by the mean time.
void add_throughput(const CaseInfo& info, CaseResult& result) {
  const Metric* const mean = result.find(metric::kMeanTime);
  if (mean == nullptr) {
    return;
  }
  const Metric time = *mean;
  for (const auto& [name, amount] :
       {std::pair(metric::kItemRate, info.items), {metric::kByteRate, info.bytes}}) {
    if (amount) {
      result.metrics.push_back(
          {.name = name,
           .unit = kind_of(name).unit,
           .verdict = Verdict::kPass,
           .shown_only = true,
           .baseline = time.baseline ? std::optional(*amount * 1e9 / *time.baseline) : std::nullopt,
           .current = *amount * 1e9 / time.current,
           .ratio = time.ratio ? std::optional(1 / *time.ratio) : std::nullopt});
    }
  }
}

void note_gpu_clock(const Trial& trial, Remarks& notes) {
  const std::optional<double> now = typical_clock_mhz(trial.timings);
  const std::optional<double> before = trial.reference.gpu_clock_mhz;
  if (now && before && std::abs(*now / *before - 1) > kNotedClockChange) {
    notes.push_back({Remark::kClockChanged, {}, {*before, *now}});
  }
  double rounds = 0;
  double throttled = 0;
  for (const Timings& process : trial.timings) {
    rounds += static_cast<double>(process.clocks_mhz.size());
    throttled += static_cast<double>(process.throttled_rounds);
  }
  if (throttled > 0) {
    notes.push_back({Remark::kThrottled, {}, {throttled, rounds}});
  }
}

void add_twin(const Trial& trial, CaseResult& result) {
  const Metric* const overhead = result.find(metric::kOverhead);
  if (overhead == nullptr) {
    return;
  }
  const Outline& outline = trial.evidence.outline;
  result.twin = {typical_times(rounds_by(trial.timings, &Timings::rounds)).at(series::kTwin),
                 static_cast<double>(outline.twin_peak_bytes)};
  result.notes.push_back({Remark::kTwin,
                          {},
                          {overhead->current, static_cast<double>(outline.memory.peak_bytes),
                           result.twin->peak_bytes}});
  const Metric* const time = result.find(metric::kTime);
  if (!overhead->baseline || time == nullptr || !time->threshold) {
    return;
  }
  const double change = overhead->current / *overhead->baseline;
  if (overhead->fails() || std::abs(std::log(change)) > 2 * *time->threshold) {
    (overhead->fails() ? result.cause : result.notes)
        .push_back({Remark::kOverheadMoved, {}, {*time->ratio, *time->ratio / change}});
  }
}

/// Two metrics' allowances are for a part of them.
double accepted_value(const Trial& trial, const std::string& name, double before) {
  if (name == metric::kCpuTime && before > 0) {
    const double cores = (*trial.reference.costs)[Cost::kBusyCores].typical;
    return before * (trial.accepted(name, cores) / cores);
  }
  return name == metric::kMeanTime ? before * accepted_stalls(trial) : trial.accepted(name, before);
}

/// What was measured in part, or not as it usually is.
void note_limits(const Trial& trial, CaseResult& result) {
  const Evidence& evidence = trial.evidence;
  const Memory& memory = evidence.outline.memory;
  for (const auto& [holds, kind] :
       {std::pair(memory.calls && !memory.heap_peak_bytes, Remark::kHeapUncounted),
        {evidence.outline.has_compiled_model, Remark::kCompiledModel},
        {evidence.processes.front().fills_cache, Remark::kFillsCache},
        {std::ranges::any_of(result.metrics, &Metric::is_rough), Remark::kRoughTime},
        {std::ranges::all_of(evidence.processes, &Process::is_starved), Remark::kStarved},
        {has_other_driver(trial), Remark::kOtherDriver}}) {
    if (holds) {
      result.notes.push_back({kind});
    }
  }
}

/// What the backstop has seen of a case that pairs have passed.
void note_backstop(const Trial& trial, CaseResult& result) {
  const Metric* const backstop = result.find(metric::kBackstop);
  if (backstop == nullptr || trial.evidence.against == Against::kStoredTimes ||
      result.verdict != Verdict::kPass) {
    return;
  }
  if (backstop->verdict == Verdict::kInconclusive && !trial.shows_time_only) {
    result.notes.push_back({Remark::kBackstopOpen, {}, {*backstop->ratio}});
  } else if (backstop->low > time_bound(trial.policy).limit) {
    result.notes.push_back({Remark::kMachineSlower, {}, {*backstop->ratio}});
  }
}

/// A slowdown that only the build's own layout has is no regression, but its program does pay it.
void note_layout(const Trial& trial, CaseResult& result) {
  const Metric* const time = result.find(metric::kTime);
  const Processes processes = trial.evidence.processes;
  const auto built = std::ranges::find(processes, true, &Process::is_moved) - processes.begin();
  if (time == nullptr || time->verdict != Verdict::kPass || built == std::ssize(processes) ||
      time->samples.size() != processes.size()) {
    return;
  }
  double least = std::numeric_limits<double>::infinity();
  for (std::ptrdiff_t index = 0; index < built; ++index) {
    const double before =
        trial.evidence.others.empty() ? *time->baseline : time->baseline_samples[index];
    least = std::min(least, time->samples[index] / before);
  }
  if (least > trial.accepted(metric::kTime, 1) * (1 + trial.policy.threshold)) {
    result.notes.push_back({Remark::kLayout, {}, {least}});
  }
}

void note_accepted(const Trial& trial, CaseResult& result) {
  for (const Metric& metric : result.metrics) {
    const double before = metric.baseline.value_or(0);
    const double accepted = accepted_value(trial, metric.name, before);
    if (metric.baseline && accepted > before) {
      result.notes.push_back(
          {Remark::kAccepted, {metric.name, trial.evidence.accepted.reason}, {before, accepted}});
    }
  }
}

void add_operator_diff(const Trial& trial, CaseResult& result) {
  if (const std::optional<Outline>& before = trial.reference.nearest_outline()) {
    result.operators = diff_operators(*before, trial.evidence.outline);
    const std::int64_t kept = std::min(std::ssize(result.operators), kMostStoredOperators);
    result.operators_left_out = std::ssize(result.operators) - kept;
    result.operators.resize(kept);
  }
}

}  // namespace

void explain(const Trial& trial, const Remarks& blind_spots, CaseResult& result) {
  const Against against = trial.evidence.against;
  result.has_baseline = !trial.reference.clocks.empty() || against == Against::kBaseBuild;
  result.control = name_control(trial);
  result.launch_bound = has_hidden_kernels(blind_spots);
  if (!trial.timings.empty()) {
    result.step_ns = typical_step_ns(trial.timings);
  }
  if (result.verdict == Verdict::kRegressed) {
    result.cause = find_causes(trial, result);
  }
  result.notes = blind_spots;
  note_backstop(trial, result);
  note_layout(trial, result);
  note_limits(trial, result);
  note_gpu_clock(trial, result.notes);
  add_twin(trial, result);
  note_accepted(trial, result);
  add_operator_diff(trial, result);
  add_throughput(trial.evidence.info, result);
}

}  // namespace perfgate
