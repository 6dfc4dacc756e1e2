#pragma once

// Each control cancels whatever slows it too, so the next one down keeps watch behind it.

#include <vector>

#include "judge/clock_trial.h"

namespace perfgate {

/// `is_cleared`: pairs have passed the code itself, or it is unchanged, so a backstop that cannot
/// decide in the end has no say.
void add_backstops(const ClockTrial& clock, bool is_cleared, std::vector<Finding>& backstops);

}  // namespace perfgate
