#pragma once

#include <optional>
#include <vector>

#include "model/baseline.h"

namespace perfgate {

/// How much of a step's time follows a GPU's speed, and not the host's.
struct DevicePart {
  double least = 0;
  double expected = 0;
  double most = 0;
};

/// `busy` is the kernels' time over the step's, where the driver gives it.
DevicePart estimate_device_part(bool launch_bound, std::optional<double> busy);

/// Summarises the recorded processes, and picks the mix of series that follows the case best.
TimeBaseline fit_time_baseline(const std::vector<Rounds>& processes, const DevicePart& device = {});

}  // namespace perfgate
