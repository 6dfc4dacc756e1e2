#pragma once

// Finds the cases in which a slowdown could not show. None of them may pass.

#include "judge/rules.h"
#include "judge/trial.h"

namespace perfgate {

/// The step seems to do nothing, or has no one time, or its kernels hide behind their launches.
Remarks find_blind_spots(const Trial& trial);
/// Whether one is the last of those.
bool has_hidden_kernels(const Remarks& blind_spots);

/// It has no metric's name.
Finding judge_blind_spots(const Trial& trial, const Remarks& blind_spots);

}  // namespace perfgate
