#pragma once

// Why a case has failed, as far as its evidence shows.

#include <vector>

#include "judge/trial.h"
#include "model/result.h"

namespace perfgate {

/// The best first. `result` has the trial's verdicts.
Remarks find_causes(const Trial& trial, const CaseResult& result);

/// The operators that a step runs more or less often than before, the heaviest change first.
std::vector<OperatorChange> diff_operators(const Outline& before, const Outline& now);

/// What differs between a baseline and now: the work, the memory and the settings.
Remarks explain_counts(const Outline& before, const Outline& now, bool memory_applies);

Remarks explain_settings(const GlobalSettings& before, const GlobalSettings& now);

}  // namespace perfgate
