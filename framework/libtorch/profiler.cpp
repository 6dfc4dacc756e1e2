#include "libtorch/profiler.h"

#include <ATen/record_function.h>

#include <map>
#include <thread>

#include "judge/summary.h"
#include "libtorch/operator_watch.h"
#include "libtorch/operators.h"
#include "measure/aside.h"

namespace perfgate {
namespace {

constexpr std::size_t kMinSteps = 5;
constexpr std::size_t kMaxSteps = 200;
constexpr std::int64_t kMinDurationNs = 30'000'000;
constexpr std::int64_t kMaxDurationNs = 500'000'000;

class OperatorTimer : public OperatorWatcher {
 public:
  OperatorTimer(Device& device, Clock& clock) : device_(&device), clock_(&clock) {}

  Interest enter(const at::RecordFunction& call) override {
    charge();
    const bool whole = classify_operator(call) != OperatorKind::kTransparent;
    if (whole) {
      under_way_[std::this_thread::get_id()] = call.name();
    }
    since_ns_ = clock_->now_ns();
    return whole ? Interest::kWhole : Interest::kInside;
  }

  void leave(const at::RecordFunction& /*call*/) override {
    charge();
    under_way_.erase(std::this_thread::get_id());
  }

  /// Nanoseconds by operator.
  Profile time(const std::function<void()>& step) {
    since_ns_ = clock_->now_ns();
    const AsideListener listener([this](bool begins) {
      begins ? charge() : device_->synchronize();
      since_ns_ = clock_->now_ns();
    });
    watch_operators(*this, false, step);
    charge();
    return times_ns_;
  }

 private:
  /// Operators that run at once share the time, so that the parts add up to the step's.
  void charge() {
    device_->synchronize();
    const auto elapsed = static_cast<double>(clock_->now_ns() - since_ns_);
    if (under_way_.empty()) {
      times_ns_[kOutsideOperators] += elapsed;
    }
    for (const auto& [thread, name] : under_way_) {
      times_ns_[name] += elapsed / static_cast<double>(under_way_.size());
    }
    since_ns_ = clock_->now_ns();
  }

  Device* device_;
  Clock* clock_;
  std::int64_t since_ns_ = 0;
  std::map<std::thread::id, std::string> under_way_;
  Profile times_ns_;
};

}  // namespace

Profile profile_step(Device& device, Clock& clock, const std::function<void()>& step,
                     const std::function<void()>& before_each) {
  std::map<std::string, std::vector<double>> times_ns;
  const std::int64_t start = clock.now_ns();
  for (std::size_t steps = 0;
       steps < kMaxSteps &&
       clock.now_ns() - start < (steps < kMinSteps ? kMaxDurationNs : kMinDurationNs);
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
