#pragma once

// Finds a leak of descriptors, threads or mappings.

#include <array>
#include <cstdint>
#include <functional>
#include <map>

#include "model/costs.h"

namespace perfgate {

/// The process's descriptors, its threads and its mapped bytes.
using Resources = std::array<std::int64_t, 3>;

/// Mappings tell nothing under an allocator whose heap cannot be told from them.
Resources read_resources(bool with_mappings);

/// Follows them through successive windows of calls. A reading is too slow for every call.
class ResourceWatch {
 public:
  /// With an empty `read`, nothing ever grows.
  explicit ResourceWatch(std::function<Resources()> read);

  /// After each call, with their number. It reads ever less often.
  void note(std::size_t calls);
  /// Whether some of them keep growing, and more calls could use them up.
  [[nodiscard]] bool is_full() const { return is_full_; }
  /// Whether one has risen in every window so far, of which the latest is after call `start` and up
  /// to `end`, the latest call.
  bool goes_on(std::size_t start, std::size_t end);
  /// For each call of that window.
  [[nodiscard]] ResourceLeak leak() const;

 private:
  void read_at(std::size_t calls);

  std::function<Resources()> read_;
  Resources most_growth_;
  std::map<std::size_t, Resources> readings_;  ///< By the calls before them.
  std::array<int, 3> rises_{};
  std::array<bool, 3> growing_{true, true, true};
  std::array<double, 3> rates_{};
  bool is_full_ = false;
};

}  // namespace perfgate
