#pragma once

#include <vector>

#include "measure/clock.h"
#include "measure/device.h"

namespace perfgate {

/// The nanoseconds that it takes to copy a block within 8 MiB of data, within 16, and so on to
/// twice the last cache. It shows how much of that cache the neighbours leave to this process. It
/// also empties the cache, so it comes after the step's times. Baselines store it, so its work must
/// not change.
std::vector<double> time_cache_curve(Device& device, Clock& clock);

}  // namespace perfgate
