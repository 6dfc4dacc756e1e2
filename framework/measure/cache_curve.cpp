#include "measure/cache_curve.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "judge/summary.h"
#include "measure/host.h"
#include "measure/stopwatch.h"

namespace perfgate {
namespace {

constexpr std::size_t kMebibyte = 1 << 20;
constexpr std::size_t kCopiedBlock = 64 << 10;
/// A cache takes many passes to let new data in.
constexpr std::size_t kWarmingBytes = 128 * kMebibyte;
constexpr std::size_t kTimedPasses = 3;

/// Copies its first half to its second.
double time_pass(std::span<char> data, Device& device, Clock& clock) {
  const std::size_t half = data.size() / 2;
  const Stopwatch stopwatch(device, clock, Stopwatch::Watch::kHostAlone);
  for (std::size_t offset = 0; offset < half; offset += kCopiedBlock) {
    std::memcpy(&data[half + offset], &data[offset], kCopiedBlock);
    asm volatile("" : : "r"(data.data()) : "memory");
  }
  const Lap lap = stopwatch.stop();
  // As for a probe, the step's own threads do not count against it.
  return (lap.host_ns - lap.own_wait_ns) * kCopiedBlock / static_cast<double>(half);
}

}  // namespace

std::vector<double> time_cache_curve(Device& device, Clock& clock) {
  std::vector<char> buffer(
      std::clamp(std::bit_ceil(2 * cache_bytes(3)), 64 * kMebibyte, 256 * kMebibyte), 1);
  std::vector<double> curve;
  for (std::size_t size = 8 * kMebibyte; size <= buffer.size(); size *= 2) {
    std::vector<double> passes(std::max<std::size_t>(kWarmingBytes / size, 1) + kTimedPasses);
    std::ranges::generate(passes, [&] { return time_pass({buffer.data(), size}, device, clock); });
    curve.push_back(quantile(std::span(passes).last(kTimedPasses), 0.5));
  }
  return curve;
}

}  // namespace perfgate
