#pragma once

// Judges what timing each call alone shows: stalls, start-up, and steps that are not steady.

#include <string>
#include <vector>

#include "judge/judge.h"
#include "judge/watched_calls.h"

namespace perfgate {

/// Adds the metrics of single calls, and their causes, to a result that has its clocks. True if
/// another process's calls could change what it says.
bool judge_calls(const Evidence& evidence, const Reference& reference, const Policy& policy,
                 CaseResult& result);

/// By how much a baseline is worse than the one that it replaces, where noise cannot explain that.
struct CallGrowth {
  double mean_factor = 1;
  double startup_ns = 0;

  /// Such as "mean_time +30.0%", or none.
  [[nodiscard]] std::vector<std::string> phrases() const;
};
/// `time_ratio` is the change in their typical time, whatever the machine did.
CallGrowth call_growth(const Baseline& before, const Baseline& now, double time_ratio,
                       double threshold);

}  // namespace perfgate
