#include "measure/heap.h"

#include <execinfo.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace perfgate::heap {
namespace {

constexpr int kMaxFrames = 64;

constinit thread_local bool thread_is_paused = false;
constinit std::atomic<std::int64_t> live_bytes = 0;
constinit std::atomic<std::int64_t> peak_bytes = 0;
constinit std::atomic<std::int64_t> largest_bytes = 0;

enum class Tracking : std::uint8_t { kOff, kFrees, kAll };
constinit std::atomic<Tracking> tracking = Tracking::kOff;
constinit std::mutex tracked_mutex;

auto& tracked_blocks() {
  static std::unordered_map<void*, std::pair<std::size_t, Stack>> blocks;
  return blocks;
}

void raise_to(std::int64_t value, std::atomic<std::int64_t>& most) {
  for (std::int64_t seen = most; value > seen && !most.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace

Pause::Pause(bool paused) : was_paused_(std::exchange(thread_is_paused, paused)) {}
Pause::~Pause() { thread_is_paused = was_paused_; }

void on_allocate(void* block, std::size_t bytes, void* caller) {
  if (thread_is_paused) {
    return;
  }
  raise_to(live_bytes += static_cast<std::int64_t>(bytes), peak_bytes);
  raise_to(static_cast<std::int64_t>(bytes), largest_bytes);
  if (tracking == Tracking::kAll) {
    const Pause pause;
    Stack stack(kMaxFrames);
    stack.resize(backtrace(stack.data(), kMaxFrames));
    stack.erase(stack.begin(), std::ranges::find(stack, caller));
    if (void* const function = interpreted_caller != nullptr ? interpreted_caller() : nullptr) {
      stack.push_back(function);
    }
    const std::scoped_lock lock(tracked_mutex);
    tracked_blocks()[block] = {bytes, std::move(stack)};
  }
}

void on_free(void* block, std::size_t bytes) {
  if (thread_is_paused) {
    return;
  }
  live_bytes -= static_cast<std::int64_t>(bytes);
  if (tracking != Tracking::kOff) {
    const Pause pause;
    const std::scoped_lock lock(tracked_mutex);
    tracked_blocks().erase(block);
  }
}

MemoryState state() { return {.live_bytes = live_bytes, .peak_bytes = peak_bytes}; }
std::int64_t largest_block() { return largest_bytes; }

void reset_peak() {
  peak_bytes = live_bytes.load();
  largest_bytes = 0;
}

Stack find_survivors(const std::function<void()>& action, const std::function<void()>& afterwards) {
  tracking = Tracking::kAll;
  action();
  tracking = Tracking::kFrees;
  afterwards();
  tracking = Tracking::kOff;
  const Pause pause;
  const std::scoped_lock lock(tracked_mutex);
  std::map<Stack, std::size_t> bytes{{{}, 0}};
  for (const auto& [address, block] : std::exchange(tracked_blocks(), {})) {
    bytes[block.second] += block.first;
  }
  return std::ranges::max_element(bytes, {}, [](const auto& one) { return one.second; })->first;
}

}  // namespace perfgate::heap
