#pragma once

// LibTorch's process-wide switches that affect speed.

#include <c10/core/Device.h>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "model/environment.h"
#include "model/trace.h"

namespace perfgate {

GlobalSettings read_switches();

/// Stored settings, parsed, so that applying them costs a comparison each.
struct SwitchStates {
  SwitchStates() = default;
  /// Passes over other settings. Throws an Error for a value that the switch does not have.
  explicit SwitchStates(const GlobalSettings& settings);

  std::vector<std::pair<std::size_t, std::int64_t>> states;  ///< By place in the table.
};

/// Sets switches to stored values for its lifetime, and leaves those that were not stored. A replay
/// runs under its baseline's, so that a switch which slows the case does not slow its control too.
class SwitchGuard {
 public:
  /// Throws an Error that names a switch which LibTorch would not set.
  explicit SwitchGuard(const SwitchStates& wanted);
  SwitchGuard(const SwitchGuard&) = delete;
  SwitchGuard& operator=(const SwitchGuard&) = delete;
  ~SwitchGuard() { put_back(); }

 private:
  void put_back();

  SwitchStates previous_;
};

/// Throws an Error that names a setting which has changed, and whose effect on a replay of `trace`
/// no SwitchGuard undoes.
void require_restorable(const GlobalSettings& stored, const Trace& trace, c10::Device device);

}  // namespace perfgate
