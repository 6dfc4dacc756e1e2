#include "spin.h"

namespace perfgate::e2e {
namespace {

__device__ std::uint64_t global_time_ns() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void spin(std::uint64_t nanoseconds) {
  const std::uint64_t end = global_time_ns() + nanoseconds;
  while (global_time_ns() < end) {
  }
}

}  // namespace

cudaError_t spin_on_gpu(std::uint64_t nanoseconds, cudaStream_t stream) {
  spin<<<1, 1, 0, stream>>>(nanoseconds);
  return cudaGetLastError();
}

}  // namespace perfgate::e2e
