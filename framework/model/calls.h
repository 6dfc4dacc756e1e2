#pragma once

// What timing each call alone shows, and a typical slice hides.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "io/rule.h"

namespace perfgate {

/// A call is clearly slower than others if it takes this many times as long. A change in the
/// machine's speed from one call to the next is less.
inline constexpr double kStallFactor = 1.25;

/// A call that took clearly longer than those around it.
struct Stall {
  std::int64_t call = 0;  ///< Counted from the process's first, which is 1.
  double excess = 0;      ///< In typical calls.

  static void fields(auto& self, auto& field) {
    field("call", self.call, Rule::kPositive);
    field("excess", self.excess, Rule::kNonNegative);
  }
};

/// One process's. All but `startup` are of the steady calls, which come after the first few. They
/// include what it costs to read the clock and to count memory.
struct CallTimes {
  std::vector<Stall> startup{};  ///< Those of the first calls that took longer than steady ones.
  std::int64_t steady_calls = 0;
  double median_ns = 0;
  double p99_ns = 0;
  double worst_ns = 0;
  std::vector<Stall> stalls{};  ///< In order.
  /// The last calls' time over the earliest's, if it rose all the way. Otherwise 1.
  double slowing = 1;
  double last_faults = 0;  ///< The page faults of each of the last calls.

  static void fields(auto& self, auto& field) {
    field("startup", self.startup);
    field("steady_calls", self.steady_calls, Rule::kPositive);
    field("median_ns", self.median_ns);
    field("p99_ns", self.p99_ns);
    field("worst_ns", self.worst_ns);
    field("stalls", self.stalls);
    field("slowing", self.slowing);
    field.sparse("last_faults", self.last_faults, Rule::kNonNegative);
  }
};

/// What a reference keeps of several processes.
struct CallSummary {
  double startup_ns = 0;
  std::vector<double> stall_shares{};  ///< What stalls added to each one's mean, as a fraction.
  double hidden_share = 0;             ///< The part of that which is in no typical slice.
  double sure_share = 0;               ///< The part that was on the same calls in all of them.
  bool slows = false;                  ///< From call to call.
  bool work_varies = false;            ///< From process to process.

  /// What the step's own stalls add to its mean, as far as they can be told from the machine's.
  [[nodiscard]] double own_share() const { return std::max(sure_share, hidden_share); }
  /// Whether the step has one time.
  [[nodiscard]] bool is_steady() const { return !slows && !work_varies; }

  void validate() const;
  static void fields(auto& self, auto& field) {
    field("startup_ns", self.startup_ns, Rule::kNonNegative);
    field("stall_shares", self.stall_shares, Rule::kNonNegative);
    field("hidden_share", self.hidden_share, Rule::kNonNegative);
    field("sure_share", self.sure_share, Rule::kNonNegative);
    field.sparse("slows", self.slows);
    field.sparse("work_varies", self.work_varies);
  }
};

}  // namespace perfgate
