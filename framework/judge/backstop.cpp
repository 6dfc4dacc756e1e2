#include "judge/backstop.h"

#include <algorithm>
#include <cmath>

#include "judge/control.h"
#include "judge/summary.h"
#include "judge/trust.h"

namespace perfgate {
namespace {

/// A step that has slowed by this much more than any probe has is not the machine's doing.
constexpr double kGrossSlowdown = 0.35;

/// A neighbour's burst can last through a process's few rounds beside its controls. If the step
/// was faster in its pair by more than they can be wrong by, it has slowed no more than it did
/// there.
std::vector<Reading> read_without_bursts(const ClockTrial& clock, const Control& control) {
  std::vector<Reading> readings;
  for (const Process& process : clock.trial->evidence.processes) {
    const Rounds& controlled = process.controlled.*clock.kind->rounds;
    if (controlled.empty()) {
      continue;
    }
    Reading& reading = readings.emplace_back(read_against(controlled, *clock.stored, control));
    if (const Rounds& paired = process.paired.*clock.kind->rounds; !paired.empty()) {
      const double ns = central_mean(paired.at(series::kCase));
      if (central_mean(controlled.at(series::kCase)) > (1 + misjudgement(control)) * ns) {
        reading.log_ratio = std::min(reading.log_ratio, std::log(ns / clock.stored->step_ns()));
      }
    }
  }
  return readings;
}

}  // namespace

void add_backstops(const ClockTrial& clock, bool is_cleared, std::vector<Finding>& backstops) {
  const Trial& trial = *clock.trial;
  const Against against = trial.evidence.against;
  if (clock.stored == nullptr || clock.rounds.empty() || against == Against::kBaseBuild ||
      clock.is_blind()) {
    return;
  }
  const TimeBaseline& stored = *clock.stored;
  const auto add = [&](const Estimate& estimate, const Bound& bound) {
    Metric metric = clock.blank(metric::kBackstop, stored.step_ns());
    metric.threshold = bound.limit - 1;
    Finding finding = by_interval(metric, estimate, bound, side_test(trial));
    finding.metric.shown_only |= is_cleared && trial.is_final && finding.need != Need::kNothing;
    backstops.push_back(finding);
  };
  const Control& control = clock.control();
  if (against != Against::kStoredTimes) {
    const double margin =
        std::max({misjudgement(control), clock.cache_loss(control), trial.policy.threshold / 2});
    add(estimate_change(read_without_bursts(clock, control), logs(control.ratios),
                        control.probe_share()),
        {.limit = 1 + margin});
  }
  if (&control != &stored.probes && clock.kind->rounds != &Timings::host_rounds) {
    const double gross =
        1 + std::max({kGrossSlowdown, clock.cache_loss(stored.probes), trial.policy.threshold});
    const auto readings = read_each(
        clock.rounds, [&](const Rounds& one) { return read_against_slowest_probe(one, stored); });
    add(estimate_change(readings, logs(stored.probes.ratios)),
        {.limit = gross, .reference = gross});
  }
}

}  // namespace perfgate
