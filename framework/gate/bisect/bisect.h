#pragma once

#include <string>

#include "gate/settings.h"
#include "model/bisection.h"

namespace perfgate {

/// The slowdown that the first comparison must catch, unless --threshold is given.
inline constexpr double kBisectThreshold = 0.03;

/// Finds the commit after `good`, and up to `bad`, that changed the worst of the selected cases.
/// With an empty `metric_name`, it follows the one that regressed.
Bisection bisect(const Settings& settings, const std::string& good, const std::string& bad,
                 const std::string& metric_name);

}  // namespace perfgate
