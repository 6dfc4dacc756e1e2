#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/rule.h"

namespace perfgate {

/// The names of the things that are timed in turn. They are stored in baselines.
namespace series {
inline constexpr const char* kCase = "case";
inline constexpr const char* kReplay = "replay";
inline constexpr const char* kTwin = "twin";
inline constexpr const char* kLatency = "latency";
inline constexpr const char* kArithmetic = "arithmetic";
inline constexpr const char* kMemory = "memory";
inline constexpr const char* kAllocation = "overhead";
inline constexpr std::array kProbes{kLatency, kArithmetic, kMemory, kAllocation};
inline constexpr const char* kDeviceArithmetic = "device_arithmetic";
inline constexpr const char* kDeviceMemory = "device_memory";
inline constexpr std::array kDeviceProbes{kDeviceArithmetic, kDeviceMemory};
/// Is never timed. A control's share of it stays as it was recorded.
inline constexpr const char* kFixed = "fixed";
}  // namespace series

/// Nanoseconds per iteration, by series and then by round. All series have the same length.
using Rounds = std::map<std::string, std::vector<double>>;
/// Iterations in one timed slice, by series.
using Iterations = std::map<std::string, std::int64_t>;

/// The share of a step's time that each operator or kernel takes, by name. They add up to one.
using Profile = std::map<std::string, double>;
inline constexpr const char* kOutsideOperators = "(outside operators)";
Profile as_shares(Profile nanoseconds);

struct Timings {
  Rounds rounds{};       ///< By the device's clock: CUDA events on a GPU.
  Rounds host_rounds{};  ///< By the synchronised host clock. Empty on a CPU, where the two are one.
  /// How long a GPU was busy, in rounds of their own. It lacks any series that runs no kernel, and
  /// is empty if the case is one.
  Rounds kernel_rounds{};
  /// The case's. Absent on a CPU, and where the driver gives no durations.
  std::optional<Profile> kernels{};
  bool launch_bound = false;          ///< The host was still launching for most of the case's time.
  std::vector<double> clocks_mhz{};   ///< A GPU's, at the case's slice in each of `rounds`.
  std::int64_t throttled_rounds = 0;  ///< Kept because there was no time left to take them again.
  std::int64_t starved_rounds = 0;    ///< Likewise, though the case's threads had to share a core.
  std::int64_t slice_calls = 1;       ///< The case's calls in one slice.
  /// In each round, the part of the case's time for which its own threads or children had its core.
  std::vector<double> own_wait_shares{};

  /// Adds what the same process measured later.
  void append(const Timings& more);

  bool operator==(const Timings&) const = default;
  static void fields(auto& self, auto& field) {
    field("rounds", self.rounds, Rule::kPositive);
    field.sparse("host_rounds", self.host_rounds, Rule::kPositive);
    field.sparse("kernel_rounds", self.kernel_rounds, Rule::kPositive);
    field("kernels", self.kernels, Rule::kNonNegative);
    field.sparse("launch_bound", self.launch_bound);
    field.sparse("clocks_mhz", self.clocks_mhz);
    field.sparse("throttled_rounds", self.throttled_rounds);
    field.sparse("starved_rounds", self.starved_rounds, Rule::kNonNegative);
    field("slice_calls", self.slice_calls, Rule::kPositive);
    field.sparse("own_wait_shares", self.own_wait_shares);
  }
};

}  // namespace perfgate
