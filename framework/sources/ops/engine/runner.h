#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <memory>
#include <string>

#include "measure/device.h"
#include "sources/ops/config/config.h"

namespace perfgate::ops {

/// Runs cases in this process.
class Runner {
 public:
  /// Throws an Error if an option is out of range, or the device is absent.
  explicit Runner(const RunOptions& options);

  /// What a case throws becomes its result. With no warm-up and no iteration, nothing is built.
  Result run(const Case& one);

  [[nodiscard]] c10::Device torch_device() const { return torch_device_; }
  [[nodiscard]] const Device& device() const { return *device_; }

 private:
  RunOptions options_;
  c10::Device torch_device_;
  std::unique_ptr<Device> device_;
};

/// Calls `work` under LibTorch's profiler, and writes a Chrome trace.
void write_chrome_trace(const std::string& path, c10::Device device,
                        const std::function<void()>& work);

}  // namespace perfgate::ops
