#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "measure/environment.h"

namespace perfgate {

/// Tensor memory in requested bytes, without the allocator's rounding.
struct MemoryState {
  std::int64_t live_bytes = 0;
  std::int64_t peak_bytes = 0;   ///< Since reset_peak().
  std::int64_t allocations = 0;  ///< Only ever grows.
};

/// All that measuring needs from a device. The defaults suit one that works synchronously.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Names the physical device, the same for every process on this host.
  [[nodiscard]] virtual std::string id() const = 0;
  /// Fills in `device`, `kernels` and `gpu`, and adds the versions that are no part of a key.
  virtual void describe(Environment& environment, GlobalSettings& settings) const = 0;

  /// Whether work is queued, so that the device has a clock of its own.
  [[nodiscard]] virtual bool asynchronous() const { return false; }
  /// Waits for the work on every stream.
  virtual void synchronize() {}
  /// These two queue marks on the current stream.
  virtual void mark_start() {}
  virtual void mark_stop() {}
  /// The time between the marks. Call synchronize() first.
  virtual double marked_ns() { return 0; }
  virtual void flush_cache() {}
  /// A named range for profilers.
  virtual void push_range(const std::string& /*name*/) {}
  virtual void pop_range() {}

  /// Counting may cost time, so it is off while timing.
  virtual void set_counting(bool /*counting*/) {}
  virtual MemoryState memory() = 0;
  virtual void reset_peak() = 0;
};

}  // namespace perfgate
