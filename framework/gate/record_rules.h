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
Baselines with_predecessor(Baselines reference, const Environment& here);

/// Carries on the growth of the baseline that is replaced, if any, by the change in `result`.
std::map<std::string, double> grown_time(const BaselinePtr& replaced, const CaseResult& result);

/// Whether some metric that gates could be shown neither to be worse nor to be no worse.
bool is_undecided(const CaseResult& result);

/// A note for each metric in which a new baseline is worse than the one that it would replace.
Remarks find_worse(Baseline stored, const Baseline& fresh, const Policy& policy);

}  // namespace perfgate
