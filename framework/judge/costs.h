#pragma once

// Judges what plain processes pay: processor time, page faults, resident memory and loading.

#include <optional>
#include <vector>

#include "judge/rules.h"
#include "judge/trial.h"

namespace perfgate {

/// Absent if none of them has a footprint.
std::optional<Costs> summarise_costs(Processes processes);

/// A case's costs, then and now.
struct CostChange {
  Costs before;
  Costs now;
  std::int64_t processes = 0;  ///< That `now` is of.
  Metric time;                 ///< The verdict on its typical call, by the host's clock.
  Policy policy;
  bool is_final = false;
  bool has_other_driver = false;
  Acceptance accepted{};
};
/// For a metric that has a Cost.
Finding judge_cost(const MetricKind& kind, const CostChange& change);

/// A GPU's driver lives in the process, and another one pays otherwise.
bool drivers_differ(const GlobalSettings& before, const GlobalSettings& now);
bool has_other_driver(const Trial& trial);

/// Each of those metrics, and the busy cores. `time` is as in a CostChange.
std::vector<Finding> judge_costs(const Trial& trial, const Metric& time);

}  // namespace perfgate
