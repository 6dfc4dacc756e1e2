#pragma once

#include <memory>

#include "measure/device.h"

namespace perfgate {

/// Before any is made: it leaves LibTorch its own allocator, and so counts no memory.
void keep_cpu_allocator();

/// Wraps LibTorch's CPU allocator for the rest of the process, so that every thread is counted.
std::unique_ptr<Device> make_cpu_device();

}  // namespace perfgate
