#pragma once

// A step that is bound by memory slows down when a neighbour takes the last cache from it, while
// the small memory probe keeps its place there. The cache curve shows whether that has happened.

#include <vector>

#include "model/evidence.h"

namespace perfgate {

/// Whether so much of the step follows the memory probe that it may depend on the last cache.
bool is_bound_by_memory(const Control& control);
/// Whether a check against it is to take curves.
bool wants_cache_curve(const Reference& reference);
/// Empty if too few of them have taken one.
std::vector<double> typical_cache_curve(Processes processes);

/// How much slower than its `control` predicts the step may be in these processes, for want of the
/// last cache. If they have no curves, that is the most that it can lose.
double cache_loss(const TimeBaseline& time, const Control& control, Processes processes);

/// How many times as long as usual the neighbours have been seen to make such a step for a while,
/// by the memory probe or by the `others` of its pairs. It is 1 for any other step.
double memory_swing(const Control& control, Processes processes, Processes others = {});

}  // namespace perfgate
