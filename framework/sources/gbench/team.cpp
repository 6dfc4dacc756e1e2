#include "sources/gbench/team.h"

#include <sched.h>

#include "io/system.h"

namespace perfgate::gbench {
namespace {

/// Waking a thread takes a twentieth of a timed slice, so one stays awake from a slice's warm call
/// to its timed ones.
constexpr double kAwakeSeconds = 200e-6;

void wait_until(const std::atomic<int>& value, const auto& is_enough) {
  const double deadline = steady_seconds() + kAwakeSeconds;
  for (int seen = value; !is_enough(seen); seen = value) {
    steady_seconds() < deadline ? void(sched_yield()) : value.wait(seen);
  }
}

void advance(std::atomic<int>& value) {
  ++value;
  value.notify_all();
}

}  // namespace

void Team::gather(int others) {
  if (others > 0) {
    wait_until(arrived_, [&](int arrived) { return arrived >= others || is_dismissed_; });
    arrived_ = 0;
  }
}

void Team::share(const Grant& grant) {
  grant_ = grant;
  advance(round_);
}

Grant Team::follow() {
  const int earlier = round_;
  advance(arrived_);
  wait_until(round_, [&](int round) { return round != earlier || is_dismissed_; });
  return is_dismissed_ ? Grant{.is_last = true} : grant_;
}

void Team::dismiss() {
  is_dismissed_ = true;
  advance(arrived_);
  advance(round_);
}

}  // namespace perfgate::gbench
