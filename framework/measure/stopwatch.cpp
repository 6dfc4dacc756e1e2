#include "measure/stopwatch.h"

#include <algorithm>
#include <utility>

namespace perfgate {

Lap Lap::as_told() const {
  Lap lap = *this;
  if (told_ns) {
    lap.device_ns = lap.host_ns = std::max(*told_ns, 1.0);
    lap.launch_ns = lap.own_wait_ns = 0;
    lap.aside_ns += host_ns - lap.host_ns;
  }
  return lap;
}

Stopwatch::Stopwatch(Device& device, Clock& clock, Watch watch)
    : device_(&device), clock_(&clock), watch_(device.asynchronous() ? watch : Watch::kHostAlone) {
  told_ns().reset();
  if (watch_ == Watch::kHostAlone) {
    clock.mark_crowd();
  }
  begin_stretch();
}

void Stopwatch::begin_stretch() const {
  stretch_.outer_start_ns = clock_->now_ns();
  stretch_.preempted_before_ns = clock_->preempted_ns();
  stretch_.start_ns = clock_->now_ns();
  if (watch_ == Watch::kEvents) {
    device_->mark_start();
  }
}

void Stopwatch::end_stretch() const {
  const std::int64_t launch_ns = clock_->now_ns() - stretch_.start_ns;
  std::int64_t host_ns = launch_ns;
  if (watch_ == Watch::kEvents) {
    device_->mark_stop();
  }
  // A GPU works on while its host is pre-empted, so only a CPU's time can be corrected. The wait
  // may have fallen just outside the inner readings, so it comes off the outer ones.
  if (watch_ != Watch::kHostAlone) {
    device_->synchronize();
    host_ns = clock_->now_ns() - stretch_.start_ns;
  } else if (const auto waited = clock_->preempted_ns() - stretch_.preempted_before_ns;
             waited > 0) {
    host_ns = std::min(host_ns, clock_->now_ns() - stretch_.outer_start_ns - waited);
    sums_.waited_ns += waited;
  }
  sums_.launch_ns += launch_ns;
  sums_.host_ns += host_ns;
  sums_.marked_ns += watch_ == Watch::kEvents ? device_->marked_ns() : 0;
  stretch_.end_ns = stretch_.start_ns + std::max(launch_ns, host_ns);
}

void Stopwatch::hear_aside(bool begins) const {
  if (begins) {
    end_stretch();
    return;
  }
  device_->synchronize();
  begin_stretch();
  sums_.aside_ns += stretch_.start_ns - stretch_.end_ns;
}

std::int64_t Stopwatch::running_ns() const {
  const std::int64_t preempted = clock_->preempted_ns() - stretch_.preempted_before_ns;
  return sums_.host_ns + clock_->now_ns() - stretch_.start_ns - preempted;
}

Lap Stopwatch::stop() const {
  end_stretch();
  auto [launch_ns, host_ns, waited, aside_ns, marked_ns] = std::exchange(sums_, {});
  OwnWait own;
  if (watch_ == Watch::kHostAlone) {
    own = clock_->own_part_of(waited);
    own.ns = std::min(own.ns, launch_ns - host_ns);
    host_ns += own.ns;
  }
  constexpr std::int64_t kParts = 4;  // Waking a thread takes less than one of these.
  const bool is_starved =
      !own.lacks_cores &&
      kParts * std::min(own.helper_ns, waited + own.helper_wait_ns) > host_ns + aside_ns;
  const auto host = static_cast<double>(std::max<std::int64_t>(host_ns, 1));
  return {watch_ == Watch::kEvents ? std::max(marked_ns, 1.0) : host,
          host,
          static_cast<double>(std::max<std::int64_t>(launch_ns, 1)),
          static_cast<double>(own.ns),
          static_cast<double>(waited > 0 ? std::min(own.helper_ns, launch_ns) : 0),
          static_cast<double>(own.helper_wait_ns),
          is_starved,
          static_cast<double>(aside_ns),
          told_ns()};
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
