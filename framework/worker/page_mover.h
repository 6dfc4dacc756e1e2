#pragma once

#include <cstdint>
#include <optional>

#include "process/child.h"

namespace perfgate {

/// Gives what a test has put on the heap other physical pages, a piece at a time. The first process
/// to ask for pages gets the scattered ones, which can slow a memory-bound step by 25%. Two that
/// move their heaps in turn get like shares of them.
class PageMover {
 public:
  /// Before the test begins.
  static void mark_start();
  /// Zero where the heap is too small for this to matter, too large to copy, or in huge pages.
  static std::int64_t movable_bytes();

  /// False once nothing is left.
  bool move_next_piece();

 private:
  std::optional<Child> holder_;  ///< It keeps the old pages, so that each write takes a new one.
  std::int64_t moved_bytes_ = 0;
  std::int64_t all_bytes_ = 0;
};

}  // namespace perfgate
