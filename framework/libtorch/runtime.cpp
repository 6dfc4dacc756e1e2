#include "libtorch/runtime.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>
#include <torch/version.h>

#include "io/error.h"
#include "io/text.h"
#include "libtorch/cpu_device.h"
#include "libtorch/switches.h"
#include "measure/host.h"
#ifdef PERFGATE_CUDA_DEVICE
#include "libtorch/cuda/cuda_device.h"
#include "libtorch/cuda/nvrtc.h"
#endif

namespace perfgate {
namespace {

#ifdef PERFGATE_CUDA_VERSION
constexpr const char* kCudaBuild = "+cu" PERFGATE_CUDA_VERSION;
#else
constexpr const char* kCudaBuild = "";
#endif

// Python's adapter lacks the device where there is no nvcc, though its LibTorch has CUDA.
#ifdef PERFGATE_CUDA_DEVICE
constexpr const char* kWhyNoGpu = "no GPU is visible, or the NVIDIA driver is missing or broken";
#else
constexpr const char* kWhyNoGpu = "this LibTorch was built without CUDA";
int cuda_device_count() { return 0; }
void load_nvrtc_builtins() {}
#endif

}  // namespace

c10::Device select_device(const std::string& name) {
  if (name == "cpu" || (name == "auto" && cuda_device_count() == 0)) {
    return c10::kCPU;
  }
  int index = name == "auto" || name == "cuda" ? 0 : -1;
  if (name.starts_with("cuda:")) {
    index = parse_number<int>(name.substr(5)).value_or(-1);
  }
  if (index < 0) {
    throw Error(fmt::format("\"{}\" is none of auto, cpu, cuda, cuda:N", one_line(name)));
  }
  const int count = cuda_device_count();
  if (index >= count) {
    throw Unavailable(fmt::format(
        "the device {} was asked for, but {}", name,
        count == 0 ? kWhyNoGpu : fmt::format("the last GPU here is cuda:{}", count - 1)));
  }
  load_nvrtc_builtins();
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
}

c10::Device parse_device(const std::string& name) {
  const bool numbered = name.starts_with("cuda:") && parse_number<std::uint8_t>(name.substr(5));
  if (name != "cpu" && name != "cuda" && !numbered) {
    throw Error(fmt::format("the device \"{}\" is none of cpu, cuda, cuda:N", one_line(name)));
  }
  const c10::Device device = select_device(name);
  return name == "cuda" ? c10::Device(c10::kCUDA) : device;
}

std::unique_ptr<Device> open_device([[maybe_unused]] c10::Device device) {
#ifdef PERFGATE_CUDA_DEVICE
  if (device.is_cuda()) {
    return make_cuda_device(device.index());
  }
#endif
  return make_cpu_device();
}

void make_current(c10::Device device) {
  c10::impl::getDeviceGuardImpl(device.type())->setDevice(device);
}

Environment describe_environment(const Device& device) {
  Environment environment = describe_host(device);
  environment.torch =
      fmt::format("{}.{}.{}", TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR, TORCH_VERSION_PATCH);
  environment.torch_build = fmt::format("{}{}", at::hasMKL() ? "mkl" : "generic", kCudaBuild);
  return environment;
}

bool searches_for_kernels() { return at::globalContext().benchmarkCuDNN(); }

std::optional<std::string> why_no_room(double needed_bytes, c10::Device device) {
  const auto available = static_cast<double>(open_device(device)->free_bytes());
  if (needed_bytes <= available) {
    return std::nullopt;
  }
  return fmt::format("needs about {} of {}memory, and {} is available", format_bytes(needed_bytes),
                     device.is_cuda() ? "GPU " : "", format_bytes(available));
}

void seed_generators(std::uint64_t seed) { at::manual_seed(seed); }

void set_thread_count(int threads) { at::set_num_threads(threads); }

std::function<void()> without_autograd_threads(std::function<void()> action) {
  if (!action) {
    return action;
  }
  return [action = std::move(action)] {
    c10::AutogradState& state = c10::AutogradState::get_tls_state();
    const auto restore = c10::make_scope_exit([&, before = state.get_multithreading_enabled()] {
      state.set_multithreading_enabled(before);
    });
    state.set_multithreading_enabled(false);
    action();
  };
}

GlobalSettings read_global_settings(const Device& device) {
  GlobalSettings settings = read_switches();
  settings.merge(device.settings());
  return settings;
}

}  // namespace perfgate
