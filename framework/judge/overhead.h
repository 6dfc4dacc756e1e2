#pragma once

#include <optional>

#include "judge/rules.h"
#include "judge/trial.h"

namespace perfgate {

/// The step's time over its twin's, if it has one. It needs a process that was timed.
std::optional<Finding> judge_overhead(const Trial& trial);

}  // namespace perfgate
