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

/// For a new baseline with no reason, of a case that its check has cleared. The recording met other
/// processes than the check did, so a value may be worse by chance. Each such one stays as
/// `stored`.
void hold_back_what_is_worse(Baseline stored, const Policy& policy, Baseline& fresh);

}  // namespace perfgate
