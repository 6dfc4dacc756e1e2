#pragma once

#include "judge/trial.h"
#include "model/result.h"

namespace perfgate {

/// Adds what a reader needs beside a verdict: the control, the throughput, the causes and the
/// notes. It changes no verdict.
void explain(const Trial& trial, const Remarks& blind_spots, CaseResult& result);

}  // namespace perfgate
