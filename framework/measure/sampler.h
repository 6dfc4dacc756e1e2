#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "measure/clock.h"
#include "measure/device.h"
#include "measure/stopwatch.h"
#include "measure/throttle.h"
#include "model/measurement.h"

namespace perfgate {

/// A call that takes longer is *slow*. It outlasts any cold cache, and is made as seldom as can be.
inline constexpr double kSlowCallNs = 1e8;

/// Something to time.
struct Subject {
  /// Probes run first in each round, in shorter slices.
  enum class Kind : std::uint8_t { kStep, kHostProbe, kDeviceProbe };

  Loop loop{};
  /// Runs untimed before each slice.
  std::function<void()> reset{};
  Kind kind = Kind::kStep;
  /// Runs untimed before each iteration, which is then timed alone.
  std::function<void()> before_each{};
  /// The step's threads do not count against a control, or it would slow with the step.
  bool is_control = kind != Kind::kStep;
  /// Of a call that it has made before, or 0. A slow one's warm-up goes on from there.
  double earlier_ns = 0;
  bool is_warm = false;  ///< If that call was slow, it was all the warm-up that the step needs.
};

/// For calibration: makes the case slower. On a GPU that is by a kernel, unless the step runs none.
struct Slowdown {
  double fraction = 0;  ///< Of the time that the step's kernels take, or else of the whole step's.
  std::optional<double> kernel_ns{};  ///< Where it is known.

  static void fields(auto& self, auto& field) {
    field("fraction", self.fraction);
    field("kernel_ns", self.kernel_ns);
  }
};

struct SamplePlan {
  std::vector<std::string> series;
  double seconds = 0;
  std::int64_t min_rounds = 1;
  Slowdown slowdown{};
  /// Asks for a GPU's kernel durations in place of the other clocks. Tracing slows later launches,
  /// so this comes last.
  bool kernels = false;

  static void fields(auto& self, auto& field) {
    field("series", self.series);
    field("seconds", self.seconds);
    field("min_rounds", self.min_rounds);
    field("slowdown", self.slowdown);
    field("kernels", self.kernels);
  }
};

/// Times several subjects in turn, in slices of about a millisecond, so that they all meet the
/// same machine. A step that its own threads crowd gets longer ones.
class Sampler {
 public:
  Sampler(Device& device, Clock& clock, bool flush_cache)
      : device_(&device), clock_(&clock), flush_cache_(flush_cache), throttle_(clock) {}

  /// Warms a new subject up until it stops getting faster, and returns the iterations per slice. A
  /// baseline's count is passed as `preferred`, and kept unless it is far off; 0 means none.
  std::int64_t add(const std::string& name, Subject subject, std::int64_t preferred);

  Timings sample(const SamplePlan& plan);

 private:
  struct Entry {
    Subject subject;
    std::int64_t iterations = 1;
    double warm_ns = 0;   ///< Its best iteration while warming up.
    double whole_ns = 0;  ///< The same with `before_each`, by which a slice is sized.
    bool is_crowded = false;
    HelperFloor floor{};
  };

  /// Times are per iteration.
  struct Slice {
    double device_ns = 0;
    double host_ns = 0;
    double launch_ns = 0;  ///< Until the host had queued everything.
    double clock_mhz = 0;
    double whole_ns = 0;  ///< The host's time, with `before_each` and asides.
    double own_wait_ns = 0;
    double starved_share = 0;  ///< Of its laps.
  };

  struct Round {
    std::vector<std::pair<std::string, Slice>> slices{};  ///< In the order that they ran.
    bool throttled = false;
    bool starved = false;
    bool retaken = false;
  };

  std::vector<Round> take_rounds(const SamplePlan& plan);
  /// For a starved round. False, at once, when this process has lost too much time that way.
  bool wait_for_cores(std::int64_t round_ns);
  Timings sample_kernels(const SamplePlan& plan);
  [[nodiscard]] bool is_queued(const Subject& subject) const;
  /// Whether each of its slices has one call.
  [[nodiscard]] bool runs_alone(const Subject& subject) const;
  Slice time_slice(Entry& entry, const Slowdown& slowdown = {});
  Slice time_batch(Entry& entry, std::int64_t calls, const Slowdown& slowdown);
  void warm_up(Entry& entry);
  /// Whether its process lacks cores while it runs without a pause.
  bool is_crowded(const Entry& entry);
  [[nodiscard]] std::int64_t iterations_for(const Entry& entry, double step_ns) const;

  Device* device_;
  Clock* clock_;
  bool flush_cache_;
  bool gpu_is_awake_ = false;
  ThrottleGuard throttle_;
  std::int64_t starved_ns_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace perfgate
