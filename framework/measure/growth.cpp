#include "measure/growth.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

namespace perfgate {
namespace {

constexpr double kSlackening = 0.75;
/// With malloc's rounding, a full cache that replaces its entries creeps, by under one part in this
/// many of its size.
constexpr std::int64_t kCreepParts = 1024;

}  // namespace

bool Growth::goes_on(CallLog window) {
  const MemoryUse& first = window.front().*kind_;
  const MemoryUse& last = window.back().*kind_;
  const CallLog later_half = window.subspan(window.size() / 2);
  const bool rose =
      std::max(last.live_bytes - first.live_bytes,
               least(later_half) - least(window.first(window.size() / 2))) > jitter_ + creep_;
  growing_ = growing_ && rose && (!floor_ || least(window) > *floor_ + jitter_);
  floor_ = least(window);
  creep_ += jitter_ > 0 ? steady_growth(window) / kCreepParts : 0;

  // `before_each` may free what the step makes, or make what it frees, or leak by itself.
  const std::int64_t all = std::max<std::int64_t>(last.live_bytes - first.live_bytes, 1);
  const std::int64_t own = all - (last.prepared_bytes - first.prepared_bytes);
  const std::int64_t kept = own < -jitter_ ? all : std::min(own, all);
  const std::int64_t calls = std::ssize(window) - 1;
  const bool only_prepared = own != all && std::abs(own) <= jitter_;
  leak_bytes_ = growing_ && !only_prepared ? (kept + calls - 1) / calls : 0;
  const double rate = static_cast<double>(all) / static_cast<double>(calls);
  slackens_ = growing_ && rate < kSlackening * std::exchange(rate_, rate);
  return growing_;
}

void Growth::discount(std::int64_t bytes) {
  if (floor_) {
    *floor_ -= bytes;
  }
}

std::int64_t Growth::least(CallLog calls) const {
  const auto live = [&](const LoggedCall& call) { return (call.*kind_).live_bytes; };
  return live(std::ranges::min(calls, {}, live));
}

std::int64_t Growth::steady_growth(CallLog calls) const {
  std::vector<std::int64_t> rises{0};
  for (std::size_t call = 1; call < calls.size(); ++call) {
    rises.push_back((calls[call].*kind_).live_bytes - (calls[call - 1].*kind_).live_bytes);
  }
  const auto middle = rises.begin() + std::ssize(rises) / 2;
  std::ranges::nth_element(rises, middle);
  return std::max<std::int64_t>(*middle, 0) * std::ssize(rises);
}

}  // namespace perfgate
