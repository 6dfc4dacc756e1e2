#pragma once

#include <vector>

#include "judge/reference.h"
#include "model/measurement.h"
#include "model/policy.h"
#include "model/result.h"

namespace perfgate {

/// The most that any process saw, so that a count which varies does not fail later by chance.
Memory largest_memory(const std::vector<Measurement>& processes);

/// Today's memory over as few calls as `stored` has seen, and with its workspaces in the total if
/// those of `stored` are.
Memory counted_as(const Memory& stored, const Counts& now);

/// Empty unless the latest process could not count its heap.
std::string describe_uncounted_heap(const std::vector<Measurement>& processes);

/// Judges memory and work. Each count is the least that any process saw, so a failure is one that
/// all of them agree on.
std::vector<Metric> judge_counts(const std::vector<Measurement>& processes,
                                 const Reference& reference, const Policy& policy);

}  // namespace perfgate
