#pragma once

// Finds where a change came in, among commits that can only be compared with noise.

#include <cstddef>
#include <functional>
#include <map>
#include <optional>

#include "model/result.h"

namespace perfgate {

/// Of a metric between two commits: the log ratio of a time, or the growth of a count.
struct Difference {
  double value = 0;
  double error = 0;  ///< Standard.
  double weight = 1;
};
/// Empty if the result lacks the metric.
std::optional<Difference> difference_in(const CaseResult& result, const std::string& metric_name);
/// The metric of one comparison, with a difference that was pooled from several.
Metric with_difference(const Metric& metric, double value);

/// Commits count from 0, which is the good one. Empty if the later cannot be measured.
using CompareCommits =
    std::function<std::optional<Difference>(std::size_t base, std::size_t later)>;

struct Located {
  /// The two commits between which the change passes its half. None between them can be measured.
  std::size_t before = 0;
  std::size_t after = 0;
  double difference = 0;  ///< Between those two.
  bool is_whole = false;  ///< That is most of the change. Otherwise it is spread over several.
  std::map<std::size_t, double> levels{};  ///< Of each commit that was measured, over the good one.
};

/// `whole` is a comparison of the commits 0 and `last`. The same answers lead to the same
/// questions.
Located locate_change(std::size_t last, const Difference& whole, const CompareCommits& compare);

}  // namespace perfgate
