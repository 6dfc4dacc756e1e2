#pragma once

#include <algorithm>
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
  bool strict = false;
  /// No verdict is reached before this many processes, unless the time runs out.
  std::int64_t least_processes = 0;

  [[nodiscard]] double threshold_for(const MetricKind& kind) const {
    return kind.gating == Gating::kMemory ? memory_threshold : threshold;
  }
  /// A tensor that may be kept brings its own bookkeeping, which is on the heap. A descriptor or a
  /// thread counts as a page.
  [[nodiscard]] double leak_limit_for(const MetricKind& kind, const Memory& memory) const {
    if (kind.optional_memory == &Memory::resource_leak) {
      return std::floor(static_cast<double>(leak_limit_bytes) / ResourceLeak::kPageBytes);
    }
    constexpr double kHeapBytesOfATensor = 1024;
    const std::int64_t most_kept =
        std::min(memory.allocations, (std::min(memory.leak_bytes, leak_limit_bytes) + 3) / 4);
    return static_cast<double>(leak_limit_bytes) +
           (kind.memory == nullptr ? kHeapBytesOfATensor * static_cast<double>(most_kept) : 0);
  }
  [[nodiscard]] bool leaks(const Memory& memory) const {
    return std::ranges::any_of(kMetrics, [&](const MetricKind& kind) {
      return kind.gating == Gating::kLeak && kind.read(memory) > leak_limit_for(kind, memory);
    });
  }

  static void fields(auto& self, auto& field) {
    field("threshold", self.threshold, Rule::kPositive);
    field("memory_threshold", self.memory_threshold, Rule::kNonNegative);
    field.sparse("leak_limit_bytes", self.leak_limit_bytes, Rule::kNonNegative);
    field("max_overhead", self.max_overhead, Rule::kPositive);
    field.sparse("advisory", self.advisory);
    field("suite_size", self.suite_size, Rule::kNonNegative);
    field.sparse("strict", self.strict);
    field.sparse("least_processes", self.least_processes, Rule::kNonNegative);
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

/// That of whatever has a case's `limits` and `advisory`, as a baseline does.
Policy policy_for(const auto& limited, const Project& project) {
  return policy_of(limited.limits, limited.advisory, project);
}

}  // namespace perfgate
