#pragma once

#include <cstdint>

#include "io/files.h"
#include "measure/crowd.h"

namespace perfgate {

class Clock {
 public:
  Clock() = default;
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  virtual ~Clock() = default;

  virtual std::int64_t now_ns() = 0;
  /// How long this thread has been ready to run while something else had its core. Sleeps, lock
  /// waits and I/O are not included.
  virtual std::int64_t preempted_ns() = 0;
  virtual void sleep(std::int64_t nanoseconds) = 0;

  /// These three are as in a Crowd.
  virtual void mark_crowd() = 0;
  virtual OwnWait own_part_of(std::int64_t waited_ns) = 0;
  virtual bool crowd_outnumbers_cores() = 0;
};

/// The steady clock, and the scheduler's account of the thread that constructs it. Where the kernel
/// keeps no such account, nothing counts as pre-empted.
class SystemClock : public Clock {
 public:
  SystemClock();
  std::int64_t now_ns() override;
  std::int64_t preempted_ns() override;
  void sleep(std::int64_t nanoseconds) override;
  void mark_crowd() override { crowd_.mark(); }
  OwnWait own_part_of(std::int64_t waited_ns) override { return crowd_.own_part_of(waited_ns); }
  bool crowd_outnumbers_cores() override { return crowd_.outnumbers_cores(); }

 private:
  Descriptor scheduler_statistics_;
  Crowd crowd_;
};

}  // namespace perfgate
