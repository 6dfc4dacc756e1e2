#pragma once

namespace perfgate::python {

/// Python takes objects of up to 512 bytes from pools of its own, which malloc does not see. For
/// this one's lifetime they count as the heap, and still come from the pools, so the step's speed
/// is as its user has it. The GIL must be held to make and end it.
class PoolMeter {
 public:
  /// Throws an Error if the pools are not laid out as they are in CPython 3.11 to 3.14.
  PoolMeter();
  PoolMeter(const PoolMeter&) = delete;
  PoolMeter& operator=(const PoolMeter&) = delete;
  ~PoolMeter();
};

}  // namespace perfgate::python
