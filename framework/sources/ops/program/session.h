#pragma once

// The process that the user starts runs no case. It starts a worker, and after a crash starts
// another at the next case.

#include <optional>
#include <string>
#include <vector>

#include "measure/device.h"
#include "sources/ops/config/config.h"
#include "sources/ops/program/flags.h"

namespace perfgate::ops {

inline constexpr const char* kChannelVariable = "PERFGATE_OPS_SOCKET";

/// From a worker: its next case is about to run.
struct Ready {
  static constexpr const char* kName = "ready";
  static void fields(auto& /*self*/, auto& /*field*/) {}
};

/// From a worker: a line for the output file.
struct OutputLine {
  static constexpr const char* kName = "line";
  std::string text;
  std::optional<std::int64_t> status{};  ///< A Result::Status, if it is the next case's line.

  static void fields(auto& self, auto& field) {
    field("text", self.text);
    field("status", self.status);
  }
};

/// Runs the selected cases and the tools, writes the output file, and gives the exit code.
int run_session(const Flags& flags, const std::vector<Case>& cases,
                const std::vector<std::size_t>& selected, const Device& device);

}  // namespace perfgate::ops
