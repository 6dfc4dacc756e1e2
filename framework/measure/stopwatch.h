#pragma once

#include <cstdint>
#include <limits>

#include "measure/clock.h"
#include "measure/device.h"

namespace perfgate {

struct Lap {
  double device_ns = 0;  ///< By a GPU's events if they were asked for, and otherwise the host's.
  double host_ns = 0;    ///< Until the device was idle.
  double launch_ns = 0;  ///< Until the host had queued everything.
  /// The part of a CPU's time for which the process's own threads or children had the core.
  double own_wait_ns = 0;
  double helper_ns = 0;       ///< Where a wait was taken out: how long the busiest of those worked.
  double helper_wait_ns = 0;  ///< The longest that other processes kept another thread from a core.
  /// Its threads worked together, and much of the time was a wait that a free core would have
  /// spared them. The time assumes that they would then have run side by side, which a lock may
  /// prevent.
  bool is_starved = false;
};

/// A step that yields while its helper works hands a busy machine its core, and has next to no time
/// left once that wait is taken out. The helper's time cannot simply stand in, since an idle helper
/// spins for as long as the step is kept waiting. But the least of it in any lap is real work.
///
/// A step also waits while a busy machine keeps its helper from a core. Nothing tells whether it
/// needed that thread, so such a wait is taken out only down to the fastest lap.
class HelperFloor {
 public:
  /// For each lap of one step, with its number of calls.
  [[nodiscard]] Lap raise(Lap lap, double calls = 1);

 private:
  double least_call_ns_ = std::numeric_limits<double>::infinity();
  bool yields_ = false;
};

/// Times what is done between its construction and stop(). Every time that perfgate reports comes
/// from one. The device should be idle at the start, and a clock serves one at a time.
class Stopwatch {
 public:
  enum class Watch : std::uint8_t {
    kHostAlone,  ///< The work queues nothing.
    kQueue,      ///< It waits for the device.
    kEvents,     ///< It also marks the device's current stream.
  };

  Stopwatch(Device& device, Clock& clock, Watch watch);

  /// The host's time so far, without pre-emption.
  [[nodiscard]] std::int64_t running_ns() const;
  [[nodiscard]] Lap stop() const;

 private:
  Device* device_;
  Clock* clock_;
  Watch watch_;
  std::int64_t outer_start_ns_ = 0;
  std::int64_t preempted_before_ns_ = 0;
  std::int64_t start_ns_ = 0;
};

}  // namespace perfgate
