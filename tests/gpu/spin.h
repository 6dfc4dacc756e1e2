#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace perfgate::e2e {

/// Queues a kernel that runs for this long by the GPU's own clock, whatever the GPU's speed.
cudaError_t spin_on_gpu(std::uint64_t nanoseconds, cudaStream_t stream);

}  // namespace perfgate::e2e
