#pragma once

#include <c10/core/Device.h>

#include <filesystem>
#include <functional>

#include "measure/adapter.h"

namespace perfgate {

/// Runs `step` once. The trace has the operators of every thread, and none of their data.
Recording record_trace(c10::Device device, const std::function<void()>& step);

/// Runs `step` once under LibTorch's execution-trace observer. The file appears only when whole.
void write_execution_trace(const std::filesystem::path& path, const std::function<void()>& step);

}  // namespace perfgate
