#include "cuda/cuda_device.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include <fstream>
#include <iomanip>
#include <regex>

#include "io/text.h"

namespace perfgate {
namespace {

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;
using Buffer = std::unique_ptr<void, decltype(&cudaFree)>;

std::string driver_version() {
  std::ifstream file("/proc/driver/nvidia/version");
  std::string line;
  std::getline(file, line);
  std::smatch version;
  return std::regex_search(line, version, std::regex(R"(\d+\.\d+(\.\d+)?)")) ? version.str()
                                                                             : "unknown";
}

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int index) : index_(static_cast<c10::DeviceIndex>(index)) {
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties_, index));
  }

  /// The UUID, since CUDA_VISIBLE_DEVICES gives each job its own numbering.
  [[nodiscard]] std::string id() const override {
    std::string id = "gpu-";
    for (const char byte : properties_.uuid.bytes) {
      id += cat(std::hex, std::setw(2), std::setfill('0'), +static_cast<unsigned char>(byte));
    }
    return id;
  }

  void describe(Environment& environment, GlobalSettings& settings) const override {
    const auto& hooks = at::detail::getCUDAHooks();
    environment.device = "cuda";
    environment.gpu = static_cast<const char*>(properties_.name);
    // The library that is loaded, which need not be the one that LibTorch was compiled against.
    environment.kernels =
        hooks.hasCuDNN() ? cat("cuDNN ", hooks.versionRuntimeCuDNN()) : "no cuDNN";
    int runtime = 0;
    C10_CUDA_CHECK(cudaRuntimeGetVersion(&runtime));
    settings["cuda_runtime"] = cat(runtime / 1000, ".", runtime % 1000 / 10);
    settings["driver"] = driver_version();
  }

  [[nodiscard]] bool asynchronous() const override { return true; }

  void synchronize() override {
    const auto guard = enter();
    C10_CUDA_CHECK(cudaDeviceSynchronize());
  }

  void mark_start() override { record(start_); }
  void mark_stop() override { record(stop_); }

  double marked_ns() override {
    float milliseconds = 0;
    C10_CUDA_CHECK(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
    return milliseconds * 1e6;
  }

  void flush_cache() override {
    const auto guard = enter();
    const auto bytes = static_cast<std::size_t>(properties_.l2CacheSize);
    if (!flush_buffer_) {
      void* buffer = nullptr;  // Not from the caching allocator, which would count it.
      C10_CUDA_CHECK(cudaMalloc(&buffer, bytes));
      flush_buffer_.reset(buffer);
    }
    C10_CUDA_CHECK(
        cudaMemsetAsync(flush_buffer_.get(), 0, bytes, c10::cuda::getCurrentCUDAStream(index_)));
  }

  void push_range(const std::string& name) override { nvtxRangePushA(name.c_str()); }
  void pop_range() override { nvtxRangePop(); }

  MemoryState memory() override {
    const auto guard = enter();
    const auto statistics = c10::cuda::CUDACachingAllocator::getDeviceStats(index_);
    constexpr auto kAll = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    // The cudaMallocAsync back end keeps no requested bytes, and would read as using no memory.
    const bool native = c10::cuda::CUDACachingAllocator::name() == "native";
    const auto& bytes =
        native ? statistics.requested_bytes[kAll] : statistics.allocated_bytes[kAll];
    return {bytes.current, bytes.peak, statistics.allocation[kAll].allocated};
  }

  void reset_peak() override {
    const auto guard = enter();
    c10::cuda::CUDACachingAllocator::resetPeakStats(index_);
  }

 private:
  /// LibTorch sets up its allocator lazily, and a case may not have made a tensor yet.
  [[nodiscard]] c10::cuda::CUDAGuard enter() const {
    at::globalContext().lazyInitDevice(c10::DeviceType::CUDA);
    return c10::cuda::CUDAGuard(index_);
  }

  void record(Event& event) {
    const auto guard = enter();
    if (!event) {
      cudaEvent_t created = nullptr;
      C10_CUDA_CHECK(cudaEventCreate(&created));
      event.reset(created);
    }
    C10_CUDA_CHECK(cudaEventRecord(event.get(), c10::cuda::getCurrentCUDAStream(index_)));
  }

  c10::DeviceIndex index_;
  cudaDeviceProp properties_{};
  Event start_{nullptr, &cudaEventDestroy};
  Event stop_{nullptr, &cudaEventDestroy};
  Buffer flush_buffer_{nullptr, &cudaFree};
};

}  // namespace

int cuda_device_count() { return c10::cuda::device_count(); }

std::unique_ptr<Device> make_cuda_device(int index) { return std::make_unique<CudaDevice>(index); }

}  // namespace perfgate
