#pragma once

#include <cstdint>

#include "measure/clock.h"

namespace perfgate {

/// Decides which rounds to take again because the GPU's clock fell. It goes by the best clock that
/// this process has seen, since a card may be locked far below its rated one.
class ThrottleGuard {
 public:
  explicit ThrottleGuard(Clock& clock) : clock_(&clock) {}

  void observe(double clock_mhz);
  [[nodiscard]] bool is_throttled(double clock_mhz) const;
  /// Over the best clock, or 1 if that is not throttled.
  [[nodiscard]] double speed_of(double clock_mhz) const {
    return is_throttled(clock_mhz) ? clock_mhz / best_mhz_ : 1;
  }
  /// Lets the card recover from a round that took `round_ns`. False, at once, when this process has
  /// lost too much time that way: some steps throttle a card whenever they run.
  bool wait_to_retake(std::int64_t round_ns);

 private:
  Clock* clock_;
  double best_mhz_ = 0;
  std::int64_t retakes_ = 0;
  std::int64_t lost_ns_ = 0;
};

}  // namespace perfgate
