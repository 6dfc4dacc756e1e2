#pragma once

// The two rules that every metric's verdict comes from.

#include <cstdint>
#include <optional>

#include "judge/estimate.h"
#include "judge/schedule.h"
#include "model/result.h"

namespace perfgate {

/// What a value is held against.
struct Bound {
  double limit = 0;   ///< It is worse above this.
  double better = 0;  ///< It is better below this.
  // These two are for an interval.
  double reference = 1;               ///< It must lie wholly beyond this to confirm a change.
  std::optional<double> threshold{};  ///< It must lie wholly below this to pass.
};

/// One metric's verdict, which nothing changes afterwards.
struct Finding {
  Metric metric{};
  Need need = Need::kNothing;  ///< What could still decide it.
};

/// A number of processes, and the least that any of them saw.
struct Agreed {
  double value = 0;
  std::int64_t processes = 0;
};

/// No one process decides anything that it could have met by accident.
inline constexpr std::int64_t kSecondOpinion = 2;

struct IntervalTest {
  double false_alarms = 0;  ///< The chance of a false `regressed`, over all its tests together.
  bool is_final = false;
  bool may_pass = true;                  ///< Before the final test.
  std::int64_t first_test = kFirstTest;  ///< Only the final one may confirm a change sooner.
  double doubt = 0;  ///< No change in the log ratio that is smaller than this is confirmed.
};

/// Whether a log ratio with that standard error, which is known exactly, rules the threshold out.
bool is_ruled_out(double value, double standard_error, const Bound& bound);

/// For a ratio of times, which noise moves both ways. `metric` has its name and baseline, and the
/// bound is a ratio to that.
Finding by_interval(Metric metric, const Estimate& estimate, const Bound& bound,
                    const IntervalTest& test);

/// For what noise only adds to. It has failed once `needed` processes are all over the limit.
/// `metric` has its values.
Finding by_agreement(Metric metric, const Agreed& agreed, const Bound& bound, std::int64_t needed,
                     Need if_open = Need::kWatchedProcess);

/// How many processes must agree on a value that threads or the machine can vary.
inline std::int64_t needed_for_noisy_value(bool is_final) {
  return is_final ? kFirstTest : kSecondTest;
}

}  // namespace perfgate
