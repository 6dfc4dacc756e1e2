#pragma once

// When `record` replaces a baseline, and what the new one has to do with the old.

#include <map>
#include <string>

#include "gate/case_gate.h"

namespace perfgate {

/// `result` and `gated` are of a check against `stored`.
bool needs_update(const CaseResult& result, const Baseline& stored, const Gated& gated,
                  const CaseRunner& runner, bool has_reason);

/// Under a new key, the nearest baseline stands in for whatever does not apply, as far as it can.
StoredReference with_predecessor(StoredReference reference, const Environment& here);

/// Carries on the growth of the baseline that is replaced, if any, by the change in `result`.
std::map<std::string, double> grown_time(const BaselinePtr& replaced, const CaseResult& result);

/// Whether some metric that gates could be shown neither to be worse nor to be no worse.
bool is_undecided(const CaseResult& result);

/// For a baseline from 0.1.0 that may hold the step's data, but cannot be measured anew without
/// taking in a slowdown: the same baseline with today's trace. Its replay was timed with the data,
/// so the probes become its control. Empty for any other, or if today's trace has more work.
std::optional<Baseline> without_data(Baseline stored, const Counts& now, const CaseResult& result);

}  // namespace perfgate
