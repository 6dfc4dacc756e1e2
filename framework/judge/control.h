#pragma once

#include <string>
#include <vector>

#include "judge/estimate.h"
#include "model/baseline.h"
#include "model/remark.h"

namespace perfgate {

/// The part of a step's time that follows each series.
using Shares = std::map<std::string, double>;

/// Until a recording shows better, a case follows a change in its control's speed only to within
/// this part of the change.
inline constexpr double kUnknownSlope = 0.04;

/// 0 for a series that is no part of it.
double share_of(const Control& control, const char* series_name);

/// The case's time in each round, if it is as it was when recorded.
std::vector<double> predict(const Rounds& rounds, const TimeBaseline& time, const Shares& shares);
/// The logarithm of how much slower a control is than when it was recorded.
double change_of(const std::vector<double>& predicted, const TimeBaseline& time);

/// One process's time over what the control predicts for it.
Reading read_against(const Rounds& rounds, const TimeBaseline& time, const Control& control);

/// One process's time over the baseline's, after allowing for whichever probe has slowed the most.
/// It shows what a replay would cancel.
Reading read_against_slowest_probe(const Rounds& rounds, const TimeBaseline& time);

/// The ratio of two series that were timed in turn.
Reading read_pair(const std::vector<double>& numerator, const std::vector<double>& denominator);

/// Its shares, the largest first.
Remark describe_control(const Control& control);

}  // namespace perfgate
