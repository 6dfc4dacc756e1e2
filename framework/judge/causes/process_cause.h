#pragma once

// What the footprints of plain processes say of a failure.

#include "judge/trial.h"
#include "model/result.h"

namespace perfgate {

/// The best first. `slowdown` is the ratio of a time that has failed, and otherwise 1.
Remarks explain_costs(const Trial& trial, const CaseResult& result, double slowdown);

}  // namespace perfgate
