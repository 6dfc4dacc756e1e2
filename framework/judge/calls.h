#pragma once

// Judges what timing each call alone shows, and a typical slice hides: stalls and the start-up.

#include <vector>

#include "judge/rules.h"
#include "judge/trial.h"

namespace perfgate {

/// A step's calls, then and now.
struct CallChange {
  CallSummary before;
  CallSummary now;
  std::int64_t processes = 0;  ///< That `now` is of.
  Metric time;                 ///< The verdict on its typical call.
  double machine = 1;          ///< How many times slower the machine is today, at its fastest.
  double threshold = 0;
  bool is_final = false;
  /// What a branch has accepted: a factor on the mean, and a start-up.
  double accepted_stalls = 1;
  double accepted_startup_ns = 0;
  double chance_share = 0;  ///< Of today's processes.
};
Finding judge_stalls(const CallChange& change);
Finding judge_startup(const CallChange& change);

/// The factor by which the branch has accepted stalls.
double accepted_stalls(const Trial& trial);

/// Those two, and the metrics of single calls that are only shown. `time` is as in a CallChange.
std::vector<Finding> judge_calls(const Trial& trial, const Metric& time);

}  // namespace perfgate
