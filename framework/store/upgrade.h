#pragma once

// Brings baselines of format version 1 up to date. Some of that takes today's counts, since such a
// baseline left out things that only a run can tell.

#include <optional>

#include "model/policy.h"
#include "model/reference.h"

namespace perfgate {

/// What `stored` would hold if it had been counted as `today` was.
Memory memory_in_terms_of(const Counts& today, Memory stored);
/// Likewise for all that a case is held against.
Reference reference_in_terms_of(const Counts& today, const Baselines& stored);

/// Whether its trace may hold the step's data, and its times be of a replay with that data.
bool may_hold_data(const Baseline& baseline);
/// For such a baseline, where it cannot be measured anew without taking in a slowdown: the same one
/// with today's trace, and the probes as its control. Empty for any other, or if today's trace has
/// more work.
std::optional<Baseline> without_data(Baseline stored, const Trace& today, const Policy& policy);

}  // namespace perfgate
