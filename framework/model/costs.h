#pragma once

// What a process pays, as the kernel counts it. A *plain* process measures this: one that has the
// allocator as the user's program does, and none of the meters that change it.

#include <array>
#include <cstddef>
#include <cstdint>

#include "io/rule.h"

namespace perfgate {

/// What a page fault is taken to cost, with the clearing of its page. It varies between machines by
/// several times.
inline constexpr double kFaultNs = 1000;

enum class Cost : std::uint8_t {
  kCalls,          ///< How many were made.
  kBusyCores,      ///< The processor time of all threads and children, over the step's time.
  kPageFaults,     ///< In one call.
  kResidentBytes,  ///< The peak, over that at the test's start, without the pages of code.
  kLoadNs,         ///< The processor time before the first test.
  kOwnLoadNs,      ///< That without LibTorch's initialisers, which are its control.
  kOwnLoadShare,   ///< The one over the other. Zero if there is no such control.

  // The rest only explain a change.
  kLoadedBytes,        ///< What the program held before its first test.
  kLargestBlockBytes,  ///< That a call takes from the heap, if it has page faults.
  kWorkingThreads,
  kSleeps,       ///< How often in one call any thread gave up its core, to wait.
  kIdleCores,    ///< Those that stay busy well after the last call.
  kLingeringNs,  ///< The processor time that other threads go on to use after a call has returned.
  kSpeedUp,      ///< Over the same threads on one core. Zero if that was not tried.
};

template <class Value>
struct ByCost {
  static constexpr std::array kKeys{"calls",           "busy_cores",   "page_faults",
                                    "resident_bytes",  "load_ns",      "own_load_ns",
                                    "own_load_share",  "loaded_bytes", "largest_block_bytes",
                                    "working_threads", "sleeps",       "idle_cores",
                                    "lingering_ns",    "speed_up"};

  std::array<Value, kKeys.size()> values{};

  Value& operator[](Cost cost) { return values.at(static_cast<std::size_t>(cost)); }
  const Value& operator[](Cost cost) const { return values.at(static_cast<std::size_t>(cost)); }

  bool operator==(const ByCost&) const = default;
  static void fields(auto& self, auto& field) {
    for (std::size_t index = 0; index < kKeys.size(); ++index) {
      field.sparse(kKeys.at(index), self.values.at(index));
    }
  }
};

/// One cost, in several processes.
struct Spread {
  double least = 0;
  double typical = 0;
  double most = 0;

  void validate() const;
  bool operator==(const Spread&) const = default;
  static void fields(auto& self, auto& field) {
    field("least", self.least, Rule::kNonNegative);
    field("typical", self.typical, Rule::kNonNegative);
    field("most", self.most, Rule::kNonNegative);
  }
};

using Footprint = ByCost<double>;  ///< Of one process.
using Costs = ByCost<Spread>;

/// What each call leaves behind, apart from tensors and the heap.
struct ResourceLeak {
  static constexpr std::int64_t kPageBytes = 4096;

  double descriptors = 0;
  double threads = 0;
  double mapped_bytes = 0;

  bool operator==(const ResourceLeak&) const = default;
  static void fields(auto& self, auto& field) {
    field.sparse("descriptors", self.descriptors, Rule::kNonNegative);
    field.sparse("threads", self.threads, Rule::kNonNegative);
    field.sparse("mapped_bytes", self.mapped_bytes, Rule::kNonNegative);
  }
};

}  // namespace perfgate
