#include "judge/clocks.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

#include "judge/backstop.h"
#include "judge/clock_trial.h"
#include "judge/control.h"
#include "judge/overhead.h"
#include "judge/processes.h"
#include "judge/summary.h"
#include "judge/trust.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

/// Parts of the threshold. With a drift of the first, an estimate at the limit is never decided.
constexpr double kFarDriftShare = 0.25;
constexpr double kWideScatterShare = 0.75;

/// Puts times on the scale on which `unit` is the metric's baseline.
std::vector<double> on_scale_of(const Metric& metric, double unit, std::vector<double> times) {
  for (double& time : times) {
    time = round_to_digits(time * *metric.baseline / unit);
  }
  return times;
}

class ClockJudge {
 public:
  explicit ClockJudge(const ClockTrial& clock)
      : clock_(&clock),
        trial_(clock.trial),
        stored_(clock.stored),
        bound_(time_bound(trial_->policy, trial_->accepted(clock.kind->name, 1))),
        test_(trial_->evidence.is_second_try ? side_test(*trial_) : main_test(*trial_)) {}

  [[nodiscard]] std::optional<Finding> judge() const {
    if (auto paired = by_pairs()) {
      return paired;
    }
    if (clock_->rounds.empty() || trial_->evidence.against == Against::kBaseBuild) {
      return std::nullopt;
    }
    if (stored_ == nullptr) {
      return unjudged();
    }
    if (trial_->evidence.against != Against::kItself) {
      return by_stored_time();
    }
    Metric unchanged = clock_->blank(clock_->kind->name, stored_->step_ns());
    unchanged.verdict = Verdict::kPass;
    unchanged.current = stored_->step_ns();
    unchanged.ratio = 1;
    return Finding{unchanged};
  }

 private:
  [[nodiscard]] Finding by_stored_time() const {
    const Control& control = clock_->control();
    const std::vector<Reading> readings = read_each(
        clock_->rounds, [&](const Rounds& one) { return read_against(one, *stored_, control); });
    std::vector<double> ratios(readings.size());
    std::ranges::transform(readings, ratios.begin(),
                           [](const Reading& one) { return std::exp(one.log_ratio); });
    Metric metric = clock_->blank(clock_->kind->name, stored_->step_ns());
    const double unit = std::exp(mean(logs(control.ratios)));
    metric.baseline_samples = on_scale_of(metric, unit, control.ratios);
    metric.samples = on_scale_of(metric, unit, ratios);
    const Estimate change = estimate_change(readings, logs(control.ratios), control.probe_share());
    Finding finding = by_interval(metric, change, bound_,
                                  {.false_alarms = test_.false_alarms,
                                   .is_final = test_.is_final,
                                   .may_pass = has_had_cores(),
                                   .doubt = std::log1p(clock_->cache_loss(control))});
    // More processes rule nothing out on a machine that is so far from how it was recorded. They
    // may still confirm a large change.
    const bool is_large = change.value - 2 * change.drift > std::log(bound_.limit);
    if (change.drift > kFarDriftShare * trial_->policy.threshold &&
        change.processes >= (is_large ? kSecondTest : kSecondOpinion) &&
        may_go_on_in_pairs(trial_->reference, trial_->policy)) {
      finding.need = std::min(finding.need, Need::kPairs);
    }
    return finding;
  }

  /// Threads that shared a core are taken to have worked at once, so such a process can hide a
  /// lock.
  [[nodiscard]] bool has_had_cores() const {
    const std::vector<Process>& processes = trial_->evidence.processes;
    return std::ssize(processes) >= kFirstTest ||
           std::ranges::none_of(processes, &Process::is_starved);
  }

  [[nodiscard]] std::optional<Finding> by_pairs() const {
    const Evidence& evidence = trial_->evidence;
    std::vector<Reading> readings;
    std::vector<double> own;
    std::vector<double> other;
    for (std::size_t pair = 0; pair < evidence.others.size(); ++pair) {
      const Rounds& now = evidence.processes[pair].paired.*clock_->kind->rounds;
      const Rounds& before = evidence.others[pair].paired.*clock_->kind->rounds;
      // A trace of kernels can go missing on one side.
      if (!now.empty() && !before.empty() &&
          now.at(series::kCase).size() == before.at(series::kCase).size()) {
        readings.push_back(read_pair(now.at(series::kCase), before.at(series::kCase)));
        readings.back().is_reversed = pair % 2 == 1;
        own.push_back(central_mean(now.at(series::kCase)));
        other.push_back(central_mean(before.at(series::kCase)));
      }
    }
    if (readings.empty()) {
      return std::nullopt;
    }
    const double unit = central_mean(other);
    Metric metric =
        clock_->blank(clock_->kind->name, stored_ != nullptr ? stored_->step_ns() : unit);
    metric.baseline_samples = on_scale_of(metric, unit, other);
    metric.samples = on_scale_of(metric, unit, own);
    const auto moved = std::ranges::count(evidence.processes, true, &Process::is_moved);
    const Estimate paired = estimate_paired(
        readings, static_cast<double>(moved) / static_cast<double>(evidence.processes.size()));
    // Some steps have two speeds, between which a few pairs may fall alike by chance.
    const bool is_gross =
        std::abs(paired.value - std::log(bound_.reference)) > std::log(kGrossChange);
    return by_interval(
        metric, paired, bound_,
        {test_.false_alarms, test_.is_final, has_enough_pairs(paired) && has_had_cores(),
         is_gross ? kFirstTest : kSecondTest});
  }

  /// A step with two speeds can meet the kinder one in its first pairs, which then agree by chance.
  /// So they must also rule the threshold out if they scatter as the recorded processes did. If
  /// they have met both speeds, it takes a dozen for their mean to be near normal, and each look at
  /// that is another chance to be wrong.
  [[nodiscard]] bool has_enough_pairs(const Estimate& paired) const {
    const double root = std::sqrt(static_cast<double>(paired.processes));
    if (paired.standard_error * root > kWideScatterShare * trial_->policy.threshold) {
      return paired.processes >= kThirdTest && is_test(paired.processes);
    }
    const double error = recorded_spread() * std::numbers::sqrt2 / root;
    return paired.processes >= kSecondTest ||
           (paired.processes >= kSecondOpinion && is_ruled_out(paired.value, error, bound_));
  }

  /// Two speeds show both beside the control and without it. What only one has is the control's
  /// noise, or the machine's.
  [[nodiscard]] double recorded_spread() const {
    if (stored_ == nullptr || stored_->probes.ratios.empty()) {
      return 0;
    }
    const double controlled = robust_spread(logs(stored_->control().ratios));
    return std::min(controlled, stored_->step_spread.value_or(controlled));
  }

  [[nodiscard]] std::optional<Finding> unjudged() const {
    const bool is_main = clock_->kind->rounds == &Timings::rounds;
    if (!is_main &&
        (trial_->reference.clocks.empty() || clock_->kind->rounds == &Timings::host_rounds)) {
      return std::nullopt;
    }
    const std::vector<double> times = process_times(clock_->rounds, series::kCase);
    const double now = central_mean(times);
    const std::optional<double> elsewhere = trial_->reference.step_elsewhere_ns;
    // Only a launch-bound case cannot do without its kernels' time.
    const bool gates = !trial_->shows_time_only && (is_main || trial_->timings.back().launch_bound);
    return Finding{{.name = clock_->kind->name,
                    .unit = Unit::kNanoseconds,
                    .shown_only = !gates,
                    .baseline = elsewhere,
                    .current = now,
                    .ratio = elsewhere ? std::optional(now / *elsewhere) : std::nullopt,
                    .samples = times}};
  }

  const ClockTrial* clock_;
  const Trial* trial_;
  const TimeBaseline* stored_;
  Bound bound_;
  IntervalTest test_;
};

/// For a step that leaks too much to be timed.
std::vector<Finding> show_rough_time(const Trial& trial) {
  const std::vector<Watched> watched = watched_in(trial.evidence.processes);
  if (watched.empty()) {
    return {};
  }
  Metric time{.name = metric::kTime,
              .unit = Unit::kNanoseconds,
              .verdict = Verdict::kInconclusive,
              .shown_only = true,
              .current = std::ranges::min(watched, {}, &Watched::later_ns).later_ns};
  if (const TimeBaseline* const stored = trial.reference.find_clock(metric::kTime)) {
    time.baseline = stored->step_ns();
    time.ratio = time.current / stored->step_ns();
  }
  return {{time}};
}

}  // namespace

Bound time_bound(const Policy& policy, double accepted) {
  const double half = 1 + policy.threshold / 2;
  return {accepted * half, 1 / half, accepted, accepted * (1 + policy.threshold)};
}

std::vector<Finding> judge_clocks(const Trial& trial) {
  if (trial.timings.empty()) {
    return show_rough_time(trial);
  }
  std::vector<Finding> findings;
  std::vector<Finding> backstops;
  for (const MetricKind& kind : clocks()) {
    const ClockTrial clock(trial, kind);
    const std::optional<Finding> finding = ClockJudge(clock).judge();
    if (finding) {
      findings.push_back(*finding);
    }
    add_backstops(clock,
                  finding && finding->metric.verdict >= Verdict::kImproved &&
                      trial.evidence.against != Against::kStoredTimes,
                  backstops);
  }
  if (!backstops.empty()) {
    findings.push_back(std::ranges::min(backstops, {}, [](const Finding& one) {
      return std::tuple(one.metric.verdict, one.metric.shown_only, -*one.metric.ratio);
    }));
  }
  if (const std::optional<Finding> overhead = judge_overhead(trial)) {
    findings.push_back(*overhead);
  }
  return findings;
}

std::optional<Remark> name_control(const Trial& trial) {
  const TimeBaseline* const stored = trial.reference.find_clock(metric::kTime);
  if (trial.timings.empty() || stored == nullptr) {
    return std::nullopt;
  }
  switch (trial.evidence.against) {
    case Against::kPairs:
      return Remark{Remark::kPairs, {trial.evidence.other_build}};
    case Against::kItself:
      return Remark{Remark::kOwnReference};
    case Against::kBaseBuild:
      return Remark{Remark::kBaseBuild};
    default:
      return describe_control(ClockTrial(trial, clocks().front()).control());
  }
}

}  // namespace perfgate
