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

}  // namespace perfgate
