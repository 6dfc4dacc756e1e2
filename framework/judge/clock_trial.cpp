#include "judge/clock_trial.h"

#include "judge/cache_loss.h"
#include "judge/processes.h"

namespace perfgate {
namespace {

/// The chance that noise fails any time in a whole suite, which its cases share equally.
constexpr double kSuiteFalseAlarms = 0.01;
/// A case's clocks get most of its share. At most six other tests get a small one each: two
/// backstops and the overhead, and if pairs follow stored times, those pairs and two of these
/// again.
constexpr double kSideTestShare = 0.05;
constexpr double kMainTestShare = 1 - 6 * kSideTestShare;

IntervalTest test_of(const Trial& trial, double share) {
  const auto cases = static_cast<double>(std::max<std::int64_t>(trial.policy.suite_size, 1));
  const auto count = trial.timings.front().host_rounds.empty() ? 1 : clocks().size();
  return {kSuiteFalseAlarms * share / cases / static_cast<double>(count), trial.is_final};
}

}  // namespace

ClockTrial::ClockTrial(const Trial& whole, const MetricKind& clock)
    : trial(&whole),
      kind(&clock),
      stored(whole.reference.find_clock(clock.name)),
      rounds(rounds_by(whole.timings, clock.rounds)) {}

const Control& ClockTrial::control() const {
  return stored->replay && rounds.front().contains(series::kReplay) ? *stored->replay
                                                                    : stored->probes;
}

double ClockTrial::cache_loss(const Control& against) const {
  return perfgate::cache_loss(*stored, against, trial->evidence.processes);
}

bool ClockTrial::is_blind() const {
  return kind->rounds == &Timings::rounds &&
         events_miss_the_work(stored, trial->reference.find_clock(metric::kHostTime));
}

Metric ClockTrial::blank(const char* name, double baseline_ns) const {
  return {.name = name,
          .unit = Unit::kNanoseconds,
          .shown_only = trial->shows_time_only || is_blind(),
          .baseline = baseline_ns,
          .threshold = trial->policy.threshold};
}

IntervalTest main_test(const Trial& trial) { return test_of(trial, kMainTestShare); }

IntervalTest side_test(const Trial& trial) { return test_of(trial, kSideTestShare); }

bool events_miss_the_work(const TimeBaseline* events, const TimeBaseline* host) {
  return events != nullptr && host != nullptr && events->step_ns() < host->step_ns() / 2;
}

}  // namespace perfgate
