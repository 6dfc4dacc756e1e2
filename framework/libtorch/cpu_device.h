#pragma once

#include <memory>

#include "measure/device.h"

namespace perfgate {

/// Wraps LibTorch's CPU allocator for the rest of the process, so that every thread is counted.
std::unique_ptr<Device> make_cpu_device();

}  // namespace perfgate
