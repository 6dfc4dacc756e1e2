#pragma once

// Counts what `new` and `malloc` give, on every thread. The hooks that feed it are in test binaries
// only (worker/heap_hooks.cpp).

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "measure/device.h"

namespace perfgate::heap {

/// While it is false, the hooks only pass each call on.
inline constinit std::atomic<bool> counting = false;

/// For its lifetime, what this thread allocates and frees is not counted.
class Pause {
 public:
  /// With false, it lifts an outer one.
  explicit Pause(bool paused = true);
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause();

 private:
  bool was_paused_;
};

/// `caller` is the hook's return address.
void on_allocate(void* block, std::size_t bytes, void* caller);
void on_free(void* block, std::size_t bytes);

/// Only differences in `live_bytes` mean anything.
MemoryState state();
/// Since reset_peak().
std::int64_t largest_block();
void reset_peak();

/// In an interpreter: gives what stands for its innermost function of the project's, or null.
inline void* (*interpreted_caller)() = nullptr;

/// Return addresses, the innermost first, and then that.
using Stack = std::vector<void*>;
/// The stack that holds most of what `action` allocates and `afterwards` does not free. Empty if
/// nothing is left.
Stack find_survivors(const std::function<void()>& action, const std::function<void()>& afterwards);

}  // namespace perfgate::heap
