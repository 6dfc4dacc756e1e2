#include "libtorch/profiler.h"

#include <ATen/record_function.h>

#include "judge/summary.h"
#include "libtorch/operator_watch.h"
#include "libtorch/operators.h"

namespace perfgate {
namespace {

constexpr std::size_t kMinSteps = 5;
constexpr std::size_t kMaxSteps = 200;
constexpr std::int64_t kMinDurationNs = 30'000'000;

class OperatorTimer : public OperatorWatcher {
 public:
  OperatorTimer(Device& device, Clock& clock) : device_(&device), clock_(&clock) {}

  Interest enter(const at::RecordFunction& call) override {
    charge(kOutsideOperators);
    const bool whole = classify_operator(call) != OperatorKind::kTransparent;
    since_ns_ = clock_->now_ns();
    return whole ? Interest::kWhole : Interest::kInside;
  }

  void leave(const at::RecordFunction& call) override { charge(call.name()); }

  /// Nanoseconds by operator.
  Profile time(const std::function<void()>& step) {
    watch_operators(*this, false, [&] {
      since_ns_ = clock_->now_ns();
      step();
      charge(kOutsideOperators);
    });
    return times_ns_;
  }

 private:
  void charge(const char* name) {
    device_->synchronize();
    const std::int64_t elapsed = clock_->now_ns() - since_ns_;
    times_ns_[name] += static_cast<double>(elapsed);
    since_ns_ = clock_->now_ns();
  }

  Device* device_;
  Clock* clock_;
  std::int64_t since_ns_ = 0;
  Profile times_ns_;
};

}  // namespace

Profile profile_step(Device& device, Clock& clock, const std::function<void()>& step,
                     const std::function<void()>& before_each) {
  std::map<std::string, std::vector<double>> times_ns;
  const std::int64_t deadline = clock.now_ns() + kMinDurationNs;
  for (std::size_t steps = 0; steps < kMinSteps || (steps < kMaxSteps && clock.now_ns() < deadline);
       ++steps) {
    if (before_each) {
      before_each();
      device.synchronize();
    }
    for (const auto& [name, time_ns] : OperatorTimer(device, clock).time(step)) {
      times_ns[name].push_back(time_ns);
    }
  }
  Profile typical_ns;
  for (const auto& [name, times] : times_ns) {
    typical_ns[name] = central_mean(times);
  }
  return as_shares(typical_ns);
}

}  // namespace perfgate
