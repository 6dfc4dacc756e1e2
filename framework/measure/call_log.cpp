#include "measure/call_log.h"

#include <algorithm>
#include <cmath>

#include "judge/summary.h"

namespace perfgate {
namespace {

/// Where a call's neighbours are far over the whole log's median, they are stalls too.
constexpr std::size_t kNeighbours = 24;
constexpr double kMostMachineSlowdown = 2;
/// Shorter ones add to the mean only if they come so often that every slice has some.
constexpr double kLeastStallNs = 25'000;
constexpr double kLeastStallAloneNs = 3'000;

/// Memory has settled once it has not grown over a few calls. One that leaks is traced all the
/// same.
constexpr std::size_t kSettlingCalls = 4;
constexpr std::size_t kMostSettlingCalls = 129;

/// A step slows if the last of so many blocks of its calls is clearly slower than the first, and
/// few pairs of them are out of order. Fewer calls in a block have no steady level.
constexpr std::size_t kBlocks = 8;
constexpr std::size_t kLeastBlockCalls = 4;
constexpr int kMostDisorder = 3;

Memory largest_in(CallLog first_calls, CallLog window) {
  Memory memory{.heap_peak_bytes = 0};
  for (const LoggedCall& call : first_calls) {
    memory.first_call_bytes = std::max(memory.first_call_bytes, call.tensors.peak_bytes);
  }
  for (const LoggedCall& call : window) {
    memory.peak_bytes = std::max(memory.peak_bytes, call.tensors.peak_bytes);
    memory.total_bytes = std::max(memory.total_bytes, call.total_bytes);
    memory.allocations = std::max(memory.allocations, call.allocations);
    memory.workspace_bytes = std::max(memory.workspace_bytes, call.workspace_bytes);
    memory.heap_peak_bytes = std::max(*memory.heap_peak_bytes, call.heap.peak_bytes);
  }
  if (first_calls.front().workspace_bytes > 0) {
    // A workspace that was made after the peak has been taken off it all the same.
    memory.first_call_bytes = std::max(memory.first_call_bytes, memory.peak_bytes);
  }
  return memory;
}

double slowing_of(std::span<const double> times) {
  const std::size_t length = times.size() / kBlocks;
  if (length < kLeastBlockCalls) {
    return 1;
  }
  std::vector<double> blocks;
  int disorder = 0;
  for (std::size_t block = 0; block < kBlocks; ++block) {
    const double level = quantile(times.subspan(block * length, length), 0.25);
    for (const double earlier : blocks) {
      disorder += earlier >= level ? 1 : 0;
    }
    blocks.push_back(level);
  }
  const double rise = blocks.back() / blocks.front();
  return rise > kStallFactor && disorder <= kMostDisorder ? rise : 1;
}

}  // namespace

std::size_t startup_calls(std::size_t calls) {
  return std::min(std::clamp<std::size_t>(calls / 4, 12, 32), calls - 1);
}

Memory largest_use(CallLog log) {
  Memory memory = largest_in(log.first(kWarmCalls), log.subspan(kWarmCalls));
  memory.heap_total_bytes =
      std::ranges::max(log, {}, &LoggedCall::heap_total_bytes).heap_total_bytes;
  memory.calls = std::ssize(log);
  return memory;
}

Memory early_use(CallLog log) { return largest_in(log.first(1), log.last(kSettlingCalls)); }

bool has_settled(CallLog log) {
  const auto least_live = [](CallLog calls) {
    const auto live = [](const LoggedCall& call) { return call.tensors.live_bytes; };
    return live(std::ranges::min(calls.first(kSettlingCalls), {}, live));
  };
  return log.size() > kWarmCalls && log.size() % kSettlingCalls == 1 &&
         (log.size() >= kMostSettlingCalls ||
          least_live(log.last(kSettlingCalls)) <= least_live(log.last(2 * kSettlingCalls)));
}

CallTimes analyse_times(CallLog log, bool timed_alone) {
  const double least_stall_ns = timed_alone ? kLeastStallAloneNs : kLeastStallNs;
  const std::size_t first = startup_calls(log.size());
  std::vector<double> steady(log.size() - first);
  std::ranges::transform(log.subspan(first), steady.begin(), &LoggedCall::ns);
  CallTimes times{.steady_calls = std::ssize(steady),
                  .median_ns = quantile(steady, 0.5),
                  .p99_ns = quantile(steady, 0.99),
                  .worst_ns = std::ranges::max(steady),
                  .slowing = slowing_of(steady)};
  const CallLog last = log.last(log.size() / kBlocks + 2);
  times.last_faults = std::floor(static_cast<double>(last.back().faults - last.front().faults) /
                                 static_cast<double>(last.size() - 1));
  for (std::size_t call = 0; call < first; ++call) {
    if (log[call].ns > times.median_ns * (call == 0 ? 1 : kStallFactor)) {
      times.startup.push_back(
          {static_cast<std::int64_t>(call + 1), log[call].ns / times.median_ns - 1});
    }
  }
  for (std::size_t call = 0; call < steady.size(); ++call) {
    if (steady[call] < least_stall_ns) {
      continue;
    }
    const std::size_t from = call - std::min(call, kNeighbours);
    const std::size_t to = std::min(call + kNeighbours + 1, steady.size());
    double usual = quantile(std::span(steady).subspan(from, to - from), 0.5);
    usual = usual > kMostMachineSlowdown * times.median_ns ? times.median_ns : usual;
    if (steady[call] > std::max(usual * kStallFactor, usual + least_stall_ns)) {
      times.stalls.push_back(
          {static_cast<std::int64_t>(first + call + 1), steady[call] / usual - 1});
    }
  }
  return times;
}

}  // namespace perfgate
