#pragma once

#include <atomic>
#include <cstdint>

#include "sources/gbench/binding/driver.h"

namespace perfgate::gbench {

/// Keeps a benchmark's threads in step: each makes the passes that the first is given.
class Team {
 public:
  /// For the first thread: waits until the others have made theirs.
  void gather(int others);
  void share(const Grant& grant);
  /// For any other.
  Grant follow();
  /// Nobody waits any more, since a thread may have left its loop.
  void dismiss();

 private:
  std::atomic<int> arrived_ = 0;
  std::atomic<int> round_ = 0;
  std::atomic<bool> is_dismissed_ = false;
  Grant grant_;
};

}  // namespace perfgate::gbench
