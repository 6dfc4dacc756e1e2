#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <filesystem>
#include <functional>

#include "model/trace.h"

namespace perfgate {

struct Recording {
  Trace trace;
  /// The most bytes of operator outputs alive at once on the device, those of helper threads aside.
  /// No kernel's scratch is in it, so it is the same on any hardware.
  std::int64_t output_peak_bytes = 0;
  std::int64_t graph_nodes = 0;  ///< What its own thread added to autograd's graph.
};

/// Runs `step` once. The trace has the operators of every thread, and none of their data.
Recording record_trace(c10::Device device, const std::function<void()>& step);

/// Runs `step` once under LibTorch's execution-trace observer. The file appears only when whole.
void write_execution_trace(const std::filesystem::path& path, const std::function<void()>& step);

}  // namespace perfgate
