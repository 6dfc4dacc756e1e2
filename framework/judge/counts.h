#pragma once

// Judges memory and work.

#include <vector>

#include "judge/rules.h"
#include "judge/trial.h"

namespace perfgate {

/// For a count that was `before`, and may be `accepted` now.
Bound count_bound(const MetricKind& kind, const Policy& policy, double before, double accepted);

std::vector<Finding> judge_counts(const Trial& trial);

}  // namespace perfgate
