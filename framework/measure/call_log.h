#pragma once

// What each of a process's first calls took, and what follows from that.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/calls.h"
#include "model/metrics.h"

namespace perfgate {

struct MemoryUse {
  std::int64_t peak_bytes = 0;  ///< Above what was live when the call began.
  std::int64_t live_bytes = 0;  ///< After the call.
  /// The part of that which `before_each` has added so far, less what it has freed.
  std::int64_t prepared_bytes = 0;
};

/// Workspaces are in none of its other bytes.
struct LoggedCall {
  double ns = 0;
  MemoryUse tensors{};
  MemoryUse heap{};
  std::int64_t total_bytes = 0;
  std::int64_t heap_total_bytes = 0;
  std::int64_t allocations = 0;
  std::optional<std::int64_t> workspace_bytes{};
  std::int64_t faults = 0;  ///< The process's so far.
};

using CallLog = std::span<const LoggedCall>;

/// The calls up to this one may still be setting things up, and have no part in a peak.
inline constexpr std::size_t kWarmCalls = 5;
/// How many of a log's calls are its start-up.
std::size_t startup_calls(std::size_t calls);

/// Whether the next call is the one to trace: the tenth, or else the first after four in which the
/// least live memory has not grown.
bool has_settled(CallLog log);

/// These leave out leaks, and `output_peak_bytes`, which comes from the trace.
Memory largest_use(CallLog log);
/// For a log that has just settled: of its first call and its last four.
Memory early_use(CallLog log);

/// `timed_alone` is for a step whose slices may have a single call.
CallTimes analyse_times(CallLog log, bool timed_alone);

}  // namespace perfgate
