#pragma once

#include <cstdint>
#include <optional>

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
};

}  // namespace perfgate
