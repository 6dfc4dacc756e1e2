#include "judge/rules.h"

#include <algorithm>
#include <cmath>

#include "judge/distributions.h"

namespace perfgate {
namespace {

/// The chance, at one test, of passing a slowdown of exactly the threshold.
constexpr double kMissRate = 0.01;
/// These are only shown: the usual 95% interval, and the slowdown that is caught 80% of the time.
constexpr double kIntervalTail = 0.025;
constexpr double kDetectablePower = 0.8;

Finding finish(Metric metric, Verdict verdict, Need if_open) {
  metric.verdict = verdict;
  const bool is_open = verdict == Verdict::kInconclusive && !metric.shown_only;
  return {std::move(metric), is_open ? if_open : Need::kNothing};
}

}  // namespace

bool is_ruled_out(double value, double standard_error, const Bound& bound) {
  return value + normal_critical(kMissRate) * standard_error < std::log(*bound.threshold);
}

Finding by_interval(Metric metric, const Estimate& estimate, const Bound& bound,
                    const IntervalTest& test) {
  const double value = estimate.value;
  const double limit = std::log(bound.limit);
  const double better = std::log(bound.better);
  const double change = value - std::log(bound.reference);
  const double confirming = std::max(
      test.doubt, estimate.margin(test.false_alarms * share_of_false_alarms(estimate.processes)));

  const bool is_ratio = metric.unit == Unit::kTimes;
  const double scale = is_ratio ? 1 : *metric.baseline;
  metric.rule = Judged::kByInterval;
  metric.current = scale * std::exp(value);
  metric.ratio = is_ratio ? std::nullopt : std::optional(std::exp(value));
  metric.low = std::exp(value - estimate.margin(kIntervalTail));
  metric.high = std::exp(value + estimate.margin(kIntervalTail));
  if (std::isfinite(limit)) {
    metric.fails_above = scale * bound.limit;
  }
  if (bound.threshold) {
    metric.detectable = std::expm1(std::max(limit - std::log(bound.reference), confirming) +
                                   estimate.margin(1 - kDetectablePower));
  }

  const bool has_enough = estimate.processes >= test.first_test;
  const bool may_confirm = (has_enough && is_test(estimate.processes)) ||
                           (test.is_final && estimate.processes >= kSecondOpinion);
  const bool is_cleared =
      value <= limit &&
      (!bound.threshold || value + estimate.margin(kMissRate) < std::log(*bound.threshold));
  const bool may_yet_improve = value < better && !has_enough;
  Verdict verdict = Verdict::kInconclusive;
  if (may_confirm && change > confirming && value > limit) {
    verdict = Verdict::kRegressed;
  } else if (may_confirm && -change > confirming && value < better) {
    verdict = Verdict::kImproved;
  } else if (is_cleared && (test.is_final || (test.may_pass && !may_yet_improve))) {
    verdict = Verdict::kPass;
  }
  return finish(std::move(metric), verdict, Need::kProcess);
}

Finding by_agreement(Metric metric, const Agreed& agreed, const Bound& bound, std::int64_t needed,
                     Need if_open) {
  metric.rule = Judged::kByAgreement;
  metric.fails_above = bound.limit;
  Verdict verdict = Verdict::kPass;
  if (agreed.value > bound.limit) {
    verdict = agreed.processes >= needed ? Verdict::kRegressed : Verdict::kInconclusive;
  } else if (agreed.value < bound.better) {
    verdict = agreed.processes >= std::min(needed, kSecondOpinion) ? Verdict::kImproved
                                                                   : Verdict::kInconclusive;
  }
  return finish(std::move(metric), verdict, if_open);
}

}  // namespace perfgate
