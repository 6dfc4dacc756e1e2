#pragma once

#include <string>
#include <vector>

#include "baseline/baseline.h"
#include "measure/observation.h"
#include "verdict/sequential.h"

namespace perfgate {

/// Summarises the recorded processes, and picks the mix of series that follows the case best.
TimeBaseline fit_time_baseline(const std::vector<Rounds>& processes, bool on_gpu);

/// One process's time over what the control predicts for it.
Reading read_against(const Rounds& rounds, const TimeBaseline& time, const Control& control);

/// One process's time over the baseline's, after allowing for whichever probe has slowed the most.
/// It shows what a replay would cancel.
Reading read_backstop(const Rounds& rounds, const TimeBaseline& time);

/// The ratio of two series that were timed in turn.
Reading read_pair(const std::vector<double>& numerator, const std::vector<double>& denominator);

/// Such as "replay 85%, overhead probe 15%".
std::string describe_control(const Control& control);

}  // namespace perfgate
