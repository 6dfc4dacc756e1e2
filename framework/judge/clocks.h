#pragma once

// Judges a step's typical time: by each clock, by the backstop, and over its twin's.

#include <vector>

#include "judge/rules.h"
#include "judge/trial.h"

namespace perfgate {

/// As a ratio to the earlier time. Half of the threshold fails, so that all of it is caught.
Bound time_bound(const Policy& policy, double accepted = 1);

/// The clocks come first.
std::vector<Finding> judge_clocks(const Trial& trial);
/// What they were held against. Absent if nothing was.
std::optional<Remark> name_control(const Trial& trial);

}  // namespace perfgate
