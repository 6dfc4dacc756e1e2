// What the runtime and the driver say of the card. Its sizes are those of a large real one.

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "behaviour.h"
#include "card.h"
#include "memory.h"
#include "model/environment.h"

namespace mock_gpu {
namespace {

constinit thread_local cudaError_t last_error = cudaSuccess;

cudaDeviceProp describe_card() {
  cudaDeviceProp card{};
  std::ranges::copy(perfgate::kMockGpu, static_cast<char*>(card.name));
  std::ranges::fill(card.uuid.bytes, 'M');
  card.major = 9;
  card.multiProcessorCount = 132;
  card.warpSize = 32;
  card.totalGlobalMem = kTotalBytes;
  card.l2CacheSize = 50 << 20;
  card.maxThreadsPerBlock = card.maxThreadsDim[0] = card.maxThreadsDim[1] = 1024;
  card.maxThreadsDim[2] = 64;
  card.maxGridSize[0] = INT32_MAX;
  card.maxGridSize[1] = card.maxGridSize[2] = UINT16_MAX;
  card.maxThreadsPerMultiProcessor = 2048;
  card.maxBlocksPerMultiProcessor = 32;
  card.regsPerBlock = card.regsPerMultiprocessor = 64 << 10;
  card.sharedMemPerBlock = 48 << 10;
  card.sharedMemPerBlockOptin = 227 << 10;
  card.sharedMemPerMultiprocessor = 228 << 10;
  card.unifiedAddressing = card.canMapHostMemory = card.concurrentKernels = 1;
  return card;
}

std::size_t read_attribute(cudaDeviceAttr attribute) {
  const cudaDeviceProp card = describe_card();
  switch (attribute) {
    case cudaDevAttrClockRate:
      return static_cast<std::size_t>(kRatedMhz * 1000);
    case cudaDevAttrMemoryClockRate:
      return 2'619'000;
    case cudaDevAttrComputeCapabilityMajor:
      return card.major;
    case cudaDevAttrComputeCapabilityMinor:
      return card.minor;
    case cudaDevAttrMultiProcessorCount:
      return card.multiProcessorCount;
    case cudaDevAttrWarpSize:
      return card.warpSize;
    case cudaDevAttrMaxGridDimX:
      return card.maxGridSize[0];
    case cudaDevAttrMaxThreadsPerBlock:
      return card.maxThreadsPerBlock;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      return card.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return card.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      return card.sharedMemPerBlockOptin;
    default:
      die(fmt::format("the card's attribute {} is not simulated", static_cast<int>(attribute)));
  }
}

}  // namespace

cudaError_t fail(cudaError_t error) { return last_error = error; }

}  // namespace mock_gpu

using namespace mock_gpu;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's are in camel case.
extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetDeviceCount(int* count) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  *count = visible == nullptr || *visible == '0' ? 1 : 0;
  return *count > 0 ? cudaSuccess : fail(cudaErrorNoDevice);
}

cudaError_t cudaGetDevice(int* index) {
  *index = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  return index == 0 ? cudaSuccess : fail(cudaErrorInvalidDevice);
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*index*/) {
  *properties = describe_card();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*index*/) {
  *value = static_cast<int>(read_attribute(attribute));
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int /*index*/) {
  *fmt::format_to_n(text, length - 1, "0000:01:00.0").out = '\0';
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

/// LibTorch asks for all that it might ever need, so one that is missing fails only if called.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* found) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (*function == nullptr) {
    *function = reinterpret_cast<void*>(+[] { die("that call into the driver is not simulated"); });
  }
  if (found != nullptr) {
    *found = cudaDriverEntryPointSuccess;
  }
  return cudaSuccess;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  static int only_context = 0;
  *context = reinterpret_cast<CUcontext>(&only_context);
  return CUDA_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
