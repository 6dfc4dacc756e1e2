#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/evidence.h"
#include "model/remark.h"

namespace perfgate {

/// The evidence so far, with what every metric needs of it.
struct Trial {
  explicit Trial(const Evidence& so_far);

  [[nodiscard]] double accepted(const std::string& metric_name, double value) const {
    return evidence.accepted.raise(metric_name, value);
  }

  const Evidence& evidence;
  const Policy& policy;
  /// The evidence's own, or else what the base build has measured.
  Reference reference;
  std::vector<Timings> timings;    ///< Of the processes that were timed.
  std::optional<Remark> unsteady;  ///< Why the step has no one time today.
  bool shows_time_only = false;    ///< No metric of time gates.
  bool is_final = false;           ///< No more processes will come.
};

}  // namespace perfgate
