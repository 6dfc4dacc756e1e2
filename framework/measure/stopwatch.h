#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "measure/aside.h"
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
  double aside_ns = 0;  ///< What the step has set aside, which is in none of the others.
  std::optional<double> told_ns{};  ///< What a step that times itself has said.

  /// With that in place of the clocks, if there is one.
  [[nodiscard]] Lap as_told() const;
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
  /// The time between two asides.
  struct Stretch {
    std::int64_t outer_start_ns = 0;
    std::int64_t preempted_before_ns = 0;
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
  };
  struct Sums {
    std::int64_t launch_ns = 0;
    std::int64_t host_ns = 0;
    std::int64_t waited_ns = 0;
    std::int64_t aside_ns = 0;
    double marked_ns = 0;
  };

  void begin_stretch() const;
  void end_stretch() const;
  void hear_aside(bool begins) const;

  Device* device_;
  Clock* clock_;
  Watch watch_;
  mutable Stretch stretch_;
  mutable Sums sums_;
  AsideListener listener_{[this](bool begins) { hear_aside(begins); }};
};

}  // namespace perfgate
