#pragma once

// LibTorch's process-wide state.

#include <c10/core/Device.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/error.h"
#include "measure/device.h"
#include "model/environment.h"

namespace perfgate {

/// This build or machine lacks something that the case needs, so it is skipped.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// `name` is "auto", "cpu", "cuda" or "cuda:N". Throws Unavailable if that device is absent.
c10::Device select_device(const std::string& name);
/// For an operator's argument, where there is no "auto", and "cuda" is the current GPU.
c10::Device parse_device(const std::string& name);
std::unique_ptr<Device> open_device(c10::Device device);
/// Makes it the one that a plain torch::kCUDA means.
void make_current(c10::Device device);

/// Leaves `build_type`, which is the test binary's to say.
Environment describe_environment(const Device& device);

/// Whether cuDNN tries its algorithms in a first call.
bool searches_for_kernels();

/// Why `needed_bytes` do not fit in the device's free memory, if they do not.
std::optional<std::string> why_no_room(double needed_bytes, c10::Device device);

void seed_generators(std::uint64_t seed = 0);
void set_thread_count(int threads);

/// Gives `action`, with its backward passes on the calling thread, or nothing if it is empty. A
/// GPU's own autograd thread frees a pass's bookkeeping while the caller goes on, and leaves it
/// wake-up tasks that can pile up, so the heap's level would follow the scheduler.
std::function<void()> without_autograd_threads(std::function<void()> action);

/// LibTorch's switches that affect speed, and the device's driver and runtime versions.
GlobalSettings read_global_settings(const Device& device);

}  // namespace perfgate
