#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

#include "model/case_info.h"
#include "model/metrics.h"
#include "model/project.h"

namespace perfgate {

/// The limits that hold for one case, once the command line, the case and the project are merged.
struct Policy {
  double threshold = 0.10;
  double memory_threshold = 0.01;
  std::int64_t leak_limit_bytes = 0;
  std::optional<double> max_overhead{};
  bool advisory = false;
  /// The cases that share the suite's budget of false alarms.
  std::int64_t suite_size = 1;

  [[nodiscard]] double threshold_for(const MetricKind& kind) const {
    return kind.gating == Gating::kMemory ? memory_threshold : threshold;
  }
  /// A tensor that may be kept brings its own bookkeeping, which is on the heap.
  [[nodiscard]] double leak_limit_for(const MetricKind& kind, const Memory& memory) const {
    constexpr double kHeapBytesOfATensor = 1024;
    const std::int64_t most_kept =
        std::min(memory.allocations, (std::min(memory.leak_bytes, leak_limit_bytes) + 3) / 4);
    return static_cast<double>(leak_limit_bytes) +
           (kind.memory == nullptr ? kHeapBytesOfATensor * static_cast<double>(most_kept) : 0);
  }
  /// Such a step is not timed, since that would fill memory.
  [[nodiscard]] bool leaks(const Memory& memory) const {
    return std::ranges::any_of(kMetrics, [&](const MetricKind& kind) {
      return kind.gating == Gating::kLeak && kind.read(memory) > leak_limit_for(kind, memory);
    });
  }
  /// Whether a counted metric has moved by more than it may, in either direction.
  [[nodiscard]] bool is_change(const MetricKind& kind, double before, double now) const {
    return std::abs(now - before) > std::max(kind.slack, before * threshold_for(kind));
  }
};

/// The case's own limits outrank the project's.
inline Policy policy_of(const CaseLimits& own, const std::string& advisory,
                        const Project& project) {
  const auto choose = [](std::optional<double> percent, std::optional<Percent> shared,
                         double usual) {
    return percent ? *percent / 100 : shared.value_or(Percent{usual}).fraction;
  };
  return {choose(own.threshold_percent, project.threshold, Policy{}.threshold),
          choose(own.memory_threshold_percent, project.memory_threshold, Policy{}.memory_threshold),
          own.leak_limit_bytes, own.max_overhead, !advisory.empty()};
}

}  // namespace perfgate
