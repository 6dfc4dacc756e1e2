// Kernels that nvcc or NVRTC has compiled. Each takes a time that follows from its threads, or for
// perfgate's own, from its arguments.

#include <cuda.h>

#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "card.h"

namespace mock_gpu {
namespace {

/// As an elementwise kernel's are.
constexpr double kBytesPerThread = 64;
constexpr double kProbeIterationNs = 8192 / kRatedMhz * 1000;
constexpr double kClockReadingNs = 11'000;

struct Registry {
  std::mutex mutex;
  std::unordered_map<const void*, const char*> names;  ///< By the address of the host's stub.
  std::set<std::string> compiled_late;
};

/// Libraries register their kernels before this one's own initialisers have run.
Registry& registry() {
  static Registry& instance = *new Registry();
  return instance;
}

const char* name_of(const void* kernel) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().names.find(kernel);
  return found == registry().names.end() ? nullptr : found->second;
}

void add_kernel(const void* kernel, const char* name) {
  const std::scoped_lock lock(registry().mutex);
  registry().names[kernel] = name;
}

/// The arguments are those of framework/libtorch/cuda/kernels.cu.
Work work_of(const char* name, double threads, void** arguments) {
  const auto is_own = [text = std::string_view(name)](std::string_view kernel) {
    return text.find("perfgate") != std::string_view::npos &&
           text.find(kernel) != std::string_view::npos;
  };
  const auto number = [&](int index) {
    return static_cast<double>(*static_cast<std::int64_t*>(arguments[index]));
  };
  if (is_own("4spin")) {
    return {name, number(0), /*follows_clock=*/false};
  }
  if (is_own("read_clock")) {
    **static_cast<double**>(arguments[0]) = kRatedMhz * card_speed();
    return {name, kClockReadingNs, /*follows_clock=*/false};
  }
  if (is_own("arithmetic_probe")) {
    return {name, kLeastWorkNs + number(0) * kProbeIterationNs};
  }
  const double bytes =
      is_own("copy_probe") ? 2 * sizeof(uint4) * number(2) : threads * kBytesPerThread;
  return {name, kLeastWorkNs + bytes / kBytesPerNs};
}

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  void* stream = nullptr;
};

constinit thread_local Configuration pushed;

}  // namespace
}  // namespace mock_gpu

using namespace mock_gpu;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's are in camel case.
extern "C" {

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t /*shared_bytes*/, cudaStream_t stream) {
  const double block_threads = 1.0 * block.x * block.y * block.z;
  const double threads = block_threads * grid.x * grid.y * grid.z;
  if (threads == 0 || block_threads > 1024 || grid.y > UINT16_MAX || grid.z > UINT16_MAX) {
    return fail(cudaErrorInvalidConfiguration);
  }
  const char* const name = name_of(kernel);
  if (name == nullptr) {
    return fail(cudaErrorInvalidDeviceFunction);
  }
  launch(stream, work_of(name, threads, arguments));
  return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  return cudaLaunchKernel(kernel, config->gridDim, config->blockDim, arguments, 0, config->stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {};
  attributes->maxThreadsPerBlock = 1024;
  attributes->maxDynamicSharedSizeBytes = 48 << 10;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion = 90;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* /*kernel*/,
                                                                   int /*threads*/,
                                                                   size_t /*shared_bytes*/,
                                                                   unsigned /*flags*/) {
  *blocks = 2;
  return cudaSuccess;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  *module = static_cast<CUmodule>(const_cast<void*>(image));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule /*module*/, const char* name) {
  std::unique_lock lock(registry().mutex);
  const char* const kept = registry().compiled_late.insert(name).first->c_str();
  lock.unlock();
  add_kernel(kept, kept);
  *kernel = reinterpret_cast<CUfunction>(const_cast<char*>(kept));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** /*extra*/) {
  const cudaError_t error =
      cudaLaunchKernel(kernel, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, arguments,
                       shared_bytes, stream);
  return error == cudaSuccess ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): nvcc's code calls these.
void __cudaRegisterFunction(void** /*binary*/, const char* kernel, char* /*device_function*/,
                            const char* name) {
  add_kernel(kernel, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void* stream) {
  pushed = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void** stream) {
  *grid = pushed.grid;
  *block = pushed.block;
  *shared_bytes = pushed.shared_bytes;
  *stream = pushed.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
