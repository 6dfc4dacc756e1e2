#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "measure/clock.h"
#include "measure/device.h"
#include "measure/observation.h"

namespace perfgate {

/// Something to time.
struct Subject {
  std::function<void(std::int64_t iterations)> loop{};
  /// Runs untimed before each slice.
  std::function<void()> reset{};
  /// A probe runs on the host alone, in shorter slices.
  bool probe = false;
};

struct SamplePlan {
  std::vector<std::string> series;
  double seconds = 0;
  std::int64_t min_rounds = 1;
  /// For calibration: makes the case this much slower (0.1 for 10%), by spinning.
  double slowdown = 0;

  static void fields(auto& self, auto& field) {
    field("series", self.series);
    field("seconds", self.seconds);
    field("min_rounds", self.min_rounds);
    field("slowdown", self.slowdown);
  }
};

/// Times several subjects in turn, in slices of about a millisecond, so that they all meet the
/// same machine.
class Sampler {
 public:
  Sampler(Device& device, Clock& clock, bool flush_cache)
      : device_(&device), clock_(&clock), flush_cache_(flush_cache) {}

  /// Warms the subject up until it stops getting faster, and returns the iterations per slice. A
  /// baseline's count is passed as `preferred`, and kept unless it is far off; 0 means none.
  std::int64_t add(const std::string& name, Subject subject, std::int64_t preferred);

  Timings sample(const SamplePlan& plan);

 private:
  struct Entry {
    Subject subject;
    std::int64_t iterations = 1;
  };

  /// Times are per iteration.
  struct Slice {
    double device_ns = 0;
    double host_ns = 0;
    double launch_ns = 0;  ///< Until the host had queued everything.
  };

  Slice time_slice(const Entry& entry, double slowdown = 0);
  void spin_in_proportion(std::int64_t start_ns, std::int64_t preempted_before_ns, double slowdown);
  double warm_up(Entry& entry);
  [[nodiscard]] std::int64_t iterations_for(const Entry& entry, double step_ns) const;

  Device* device_;
  Clock* clock_;
  bool flush_cache_;
  std::map<std::string, Entry> entries_;
};

}  // namespace perfgate
