#include "judge/costs.h"

#include <algorithm>

#include "judge/summary.h"

namespace perfgate {
namespace {

/// A shared machine's speed has not been seen to move by as much as this.
constexpr double kMachineSwing = 2;

bool has_footprint(const Process& process) { return process.footprint.has_value(); }

/// One cost in its own unit, on the scale of the reference.
struct Paid {
  double shown_before = 0;
  Spread before{};
  Spread now{};
};

/// Processor time has to grow by itself, and not only beside a step that has become shorter.
Paid busy_cores(const CostChange& change) {
  const Spread& before = change.before[Cost::kBusyCores];
  const Spread& now = change.now[Cost::kBusyCores];
  const double shorter = std::min(*change.time.ratio, 1.0);
  const double longer = std::max(*change.time.ratio, 1.0);
  return {before.typical, before, {now.least * shorter, now.typical, now.most * longer}};
}

/// A slower machine slows LibTorch's initialisers alike, so the rest of the loading has to grow
/// both by the clock and beside those.
Paid load_time(const CostChange& change) {
  const double before = change.before[Cost::kLoadNs].least;
  const double own = change.before[Cost::kOwnLoadNs].least;
  const double share = change.before[Cost::kOwnLoadShare].typical;
  const auto changes = [&](double Spread::* part, double if_uncontrolled) {
    const double now = change.now[Cost::kOwnLoadNs].*part;
    const double now_share = change.now[Cost::kOwnLoadShare].*part;
    return std::minmax({now - own, share > 0 && now_share > 0 ? (now_share - share) * (before - own)
                                                              : now * if_uncontrolled - own});
  };
  const double least = std::max(before + changes(&Spread::least, 1 / kMachineSwing).first, 0.0);
  const double most = before + changes(&Spread::most, kMachineSwing).second;
  return {before, {before, before, before}, {least, least, most}};
}

Paid paid_for(Cost cost, const CostChange& change) {
  if (cost == Cost::kBusyCores) {
    return busy_cores(change);
  }
  return cost == Cost::kLoadNs
             ? load_time(change)
             : Paid{change.before[cost].typical, change.before[cost], change.now[cost]};
}

Finding only_shown(const MetricKind& kind, double value, Verdict verdict) {
  return {{.name = kind.name,
           .unit = kind.unit,
           .verdict = verdict,
           .shown_only = true,
           .current = value}};
}

}  // namespace

std::optional<Costs> summarise_costs(Processes processes) {
  if (std::ranges::none_of(processes, has_footprint)) {
    return std::nullopt;
  }
  Costs costs;
  for (std::size_t index = 0; index < costs.values.size(); ++index) {
    std::vector<double> values;
    for (const Process& process : processes) {
      if (process.footprint) {
        values.push_back(process.footprint->values.at(index));
      }
    }
    const auto [least, most] = std::ranges::minmax(values);
    costs.values.at(index) = {least, std::clamp(round_to_digits(central_mean(values)), least, most),
                              most};
  }
  return costs;
}

Finding judge_cost(const MetricKind& kind, const CostChange& change) {
  const Cost cost = *kind.cost;
  const Metric& time = change.time;
  const double threshold = change.policy.threshold;
  const Paid paid = paid_for(cost, change);
  const auto margin = [&](double value) {
    const double weighed = cost == Cost::kPageFaults ? *time.baseline / kFaultNs : value;
    return std::max(kind.slack, threshold * weighed);
  };
  const double most = change.accepted.raise(kind.name, paid.before.most);
  const double better = paid.before.least - margin(paid.before.least);
  // It is worse if every process is over the limit, and better if every one is under the other.
  const double agreed = std::max(paid.now.least, std::min(paid.now.most, better));

  const bool is_cpu = cost == Cost::kBusyCores;
  const double scale = is_cpu ? *time.baseline : 1;
  const double before = scale * paid.shown_before;
  const double now = is_cpu ? time.current * change.now[cost].least : paid.now.least;
  const bool is_of_driver = change.has_other_driver && !is_cpu && cost != Cost::kLoadNs;
  const Metric metric{
      .name = kind.name,
      .unit = kind.unit,
      .shown_only = is_of_driver || (time.shown_only && cost != Cost::kResidentBytes),
      .baseline = before,
      .current = now,
      .ratio = before > 0 ? std::optional(now / before) : std::nullopt,
      .threshold = threshold};
  Finding finding = by_agreement(
      metric, {scale * agreed, change.processes}, {scale * (most + margin(most)), scale * better},
      metric.shown_only ? 1 : needed_for_noisy_value(change.is_final), Need::kPlainProcess);
  if (is_cpu && finding.metric.verdict == Verdict::kPass && time.verdict != Verdict::kPass) {
    Metric moved = metric;  // It has only moved with the time, which gates already.
    moved.verdict = time.verdict;
    moved.shown_only = true;
    return {moved};
  }
  return finding;
}

bool drivers_differ(const GlobalSettings& before, const GlobalSettings& now) {
  const auto was = before.find("driver");
  const auto is = now.find("driver");
  return was != before.end() && is != now.end() && was->second != is->second;
}

bool has_other_driver(const Trial& trial) {
  const std::optional<Outline>& before = trial.reference.nearest_outline();
  return trial.reference.costs && before &&
         drivers_differ(before->settings, trial.evidence.outline.settings);
}

std::vector<Finding> judge_costs(const Trial& trial, const Metric& time) {
  const std::optional<Costs>& before = trial.reference.costs;
  const std::optional<Costs> now = summarise_costs(trial.evidence.processes);
  if (!now) {
    return {};
  }
  const double cores = (*now)[Cost::kBusyCores].least;
  std::vector<Finding> findings{only_shown(kind_of(metric::kBusyCores), cores, Verdict::kPass)};
  if (before) {
    findings.front().metric.baseline = (*before)[Cost::kBusyCores].typical;
  }
  for (const MetricKind& kind : kMetrics) {
    if (kind.cost && before && time.threshold) {
      findings.push_back(judge_cost(
          kind,
          {*before, *now, std::ranges::count_if(trial.evidence.processes, has_footprint), time,
           trial.policy, trial.is_final, has_other_driver(trial), trial.evidence.accepted}));
    } else if (kind.cost) {
      const bool is_cpu = kind.cost == Cost::kBusyCores;
      findings.push_back(only_shown(kind, is_cpu ? cores * time.current : (*now)[*kind.cost].least,
                                    Verdict::kNoBaseline));
    }
  }
  return findings;
}

}  // namespace perfgate
