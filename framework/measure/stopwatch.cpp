#include "measure/stopwatch.h"

#include <algorithm>

namespace perfgate {

Stopwatch::Stopwatch(Device& device, Clock& clock, Watch watch)
    : device_(&device), clock_(&clock), watch_(device.asynchronous() ? watch : Watch::kHostAlone) {
  if (watch_ == Watch::kHostAlone) {
    clock.mark_crowd();
  }
  outer_start_ns_ = clock.now_ns();
  preempted_before_ns_ = clock.preempted_ns();
  start_ns_ = clock.now_ns();
  if (watch_ == Watch::kEvents) {
    device.mark_start();
  }
}

std::int64_t Stopwatch::running_ns() const {
  const std::int64_t preempted = clock_->preempted_ns() - preempted_before_ns_;
  return clock_->now_ns() - start_ns_ - preempted;
}

Lap Stopwatch::stop() const {
  const std::int64_t launch_ns = clock_->now_ns() - start_ns_;
  std::int64_t host_ns = launch_ns;
  OwnWait own;
  std::int64_t waited = 0;
  if (watch_ == Watch::kEvents) {
    device_->mark_stop();
  }
  // A GPU works on while its host is pre-empted, so only a CPU's time can be corrected. The wait
  // may have fallen just outside the inner readings, so it comes off the outer ones.
  if (watch_ != Watch::kHostAlone) {
    device_->synchronize();
    host_ns = clock_->now_ns() - start_ns_;
  } else if (waited = clock_->preempted_ns() - preempted_before_ns_; waited > 0) {
    host_ns = std::min(host_ns, clock_->now_ns() - outer_start_ns_ - waited);
    own = clock_->own_part_of(waited);
    own.ns = std::min(own.ns, launch_ns - host_ns);
    host_ns += own.ns;
  } else {
    own = clock_->own_part_of(0);
  }
  constexpr std::int64_t kParts = 4;  // Waking a thread takes less than one of these.
  const bool is_starved =
      !own.lacks_cores && kParts * std::min(own.helper_ns, waited + own.helper_wait_ns) > host_ns;
  const auto host = static_cast<double>(std::max<std::int64_t>(host_ns, 1));
  return {watch_ == Watch::kEvents ? std::max(device_->marked_ns(), 1.0) : host,
          host,
          static_cast<double>(std::max<std::int64_t>(launch_ns, 1)),
          static_cast<double>(own.ns),
          static_cast<double>(waited > 0 ? std::min(own.helper_ns, launch_ns) : 0),
          static_cast<double>(own.helper_wait_ns),
          is_starved};
}

Lap HelperFloor::raise(Lap lap, double calls) {
  least_call_ns_ = std::min(least_call_ns_, std::max(lap.host_ns, lap.helper_ns) / calls);
  // Where every lap is disturbed, a thread that merely polls beside the step gets less than this.
  constexpr double kYieldingFactor = 4;
  yields_ = yields_ || lap.helper_ns > kYieldingFactor * lap.host_ns;
  if (yields_ && lap.helper_ns > lap.host_ns) {
    lap.device_ns = lap.host_ns = std::max(lap.host_ns, least_call_ns_ * calls);
  }
  if (lap.helper_wait_ns > 0 && lap.host_ns > least_call_ns_ * calls) {
    lap.device_ns = lap.host_ns =
        std::max(lap.host_ns - lap.helper_wait_ns, least_call_ns_ * calls);
  }
  return lap;
}

}  // namespace perfgate
