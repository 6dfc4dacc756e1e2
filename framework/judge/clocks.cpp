#include "judge/clocks.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <tuple>

#include "judge/control.h"
#include "judge/processes.h"
#include "judge/summary.h"
#include "judge/trust.h"
#include "judge/watched_calls.h"

namespace perfgate {
namespace {

/// The chance that noise fails any time in a whole suite, which its cases share equally.
constexpr double kSuiteFalseAlarms = 0.01;
/// A case's clocks get most of its share. At most six other tests get a small one each: two
/// backstops and the overhead, and if pairs follow stored times, those pairs and two of these
/// again.
constexpr double kSideTestShare = 0.05;
constexpr double kMainTestShare = 1 - 6 * kSideTestShare;

/// A step that has slowed by this much more than any probe has is not the machine's doing.
constexpr double kGrossSlowdown = 0.35;

/// Parts of the threshold. With a drift of the first, an estimate at the limit is never decided.
constexpr double kFarDriftShare = 0.25;
constexpr double kWideScatterShare = 0.75;

/// The replay if every process could run it, and otherwise the probes.
const Control& choose_control(const std::vector<Rounds>& processes, const TimeBaseline& time) {
  return time.replay && processes.front().contains(series::kReplay) ? *time.replay : time.probes;
}

IntervalTest test_of(const Trial& trial, double share) {
  const auto cases = static_cast<double>(std::max<std::int64_t>(trial.policy.suite_size, 1));
  const auto count = trial.timings.front().host_rounds.empty() ? 1 : clocks().size();
  return {kSuiteFalseAlarms * share / cases / static_cast<double>(count), trial.is_final};
}

std::vector<Reading> read_each(const std::vector<Rounds>& processes, const auto& read) {
  std::vector<Reading> readings(processes.size());
  std::ranges::transform(processes, readings.begin(), read);
  return readings;
}

/// Puts times on the scale on which `unit` is the metric's baseline.
std::vector<double> on_scale_of(const Metric& metric, double unit, std::vector<double> times) {
  for (double& time : times) {
    time = round_to_digits(time * *metric.baseline / unit);
  }
  return times;
}

/// One clock of one trial.
class ClockJudge {
 public:
  ClockJudge(const Trial& trial, const MetricKind& clock)
      : trial_(&trial),
        clock_(&clock),
        stored_(trial.reference.find_clock(clock.name)),
        rounds_(rounds_by(trial.timings, clock.rounds)),
        bound_(time_bound(trial.policy, trial.accepted(clock.name, 1))),
        test_(test_of(trial, trial.evidence.is_second_try ? kSideTestShare : kMainTestShare)) {}

  [[nodiscard]] std::optional<Finding> judge() const {
    if (auto paired = by_pairs()) {
      return paired;
    }
    if (rounds_.empty() || trial_->evidence.against == Against::kBaseBuild) {
      return std::nullopt;
    }
    if (stored_ == nullptr) {
      return unjudged();
    }
    if (trial_->evidence.against != Against::kItself) {
      return by_stored_time();
    }
    Metric unchanged = blank(clock_->name, stored_->step_ns());
    unchanged.verdict = Verdict::kPass;
    unchanged.current = stored_->step_ns();
    unchanged.ratio = 1;
    return Finding{unchanged};
  }

  /// Each control cancels whatever slows it too, so the next one down keeps watch behind it.
  /// `is_cleared`: pairs have passed the code itself, or it is unchanged, so one that cannot decide
  /// in the end has no say.
  void add_backstops(bool is_cleared, std::vector<Finding>& backstops) const {
    const Against against = trial_->evidence.against;
    if (stored_ == nullptr || rounds_.empty() || against == Against::kBaseBuild || is_blind()) {
      return;
    }
    const auto add = [&](const Estimate& estimate, const Bound& bound) {
      Metric metric = blank(metric::kBackstop, stored_->step_ns());
      metric.threshold = bound.limit - 1;
      Finding finding = by_interval(metric, estimate, bound, test_of(*trial_, kSideTestShare));
      finding.metric.shown_only |= is_cleared && trial_->is_final && finding.need != Need::kNothing;
      backstops.push_back(finding);
    };
    const Control& control = choose_control(rounds_, *stored_);
    if (against != Against::kStoredTimes) {
      const double margin =
          std::max({misjudgement(control), cache_loss(control), trial_->policy.threshold / 2});
      add(estimate(read_without_bursts(control), control), {.limit = 1 + margin});
    }
    if (&control != &stored_->probes && clock_->rounds != &Timings::host_rounds) {
      const double gross =
          1 + std::max({kGrossSlowdown, cache_loss(stored_->probes), trial_->policy.threshold});
      const auto readings = read_each(
          rounds_, [&](const Rounds& one) { return read_against_slowest_probe(one, *stored_); });
      add(estimate_change(readings, logs(stored_->probes.ratios)),
          {.limit = gross, .reference = gross});
    }
  }

 private:
  [[nodiscard]] bool is_blind() const {
    return clock_->rounds == &Timings::rounds &&
           events_miss_the_work(stored_, trial_->reference.find_clock(metric::kHostTime));
  }

  [[nodiscard]] Metric blank(const char* name, double baseline_ns) const {
    return {.name = name,
            .unit = Unit::kNanoseconds,
            .shown_only = trial_->shows_time_only || is_blind(),
            .baseline = baseline_ns,
            .threshold = trial_->policy.threshold};
  }

  /// A neighbour's burst can last through a process's few rounds beside its controls. If the step
  /// was faster in its pair by more than they can be wrong by, it has slowed no more than it did
  /// there.
  [[nodiscard]] std::vector<Reading> read_without_bursts(const Control& control) const {
    std::vector<Reading> readings;
    for (const Process& process : trial_->evidence.processes) {
      const Rounds& controlled = process.controlled.*clock_->rounds;
      if (controlled.empty()) {
        continue;
      }
      Reading& reading = readings.emplace_back(read_against(controlled, *stored_, control));
      if (const Rounds& paired = process.paired.*clock_->rounds; !paired.empty()) {
        const double ns = central_mean(paired.at(series::kCase));
        if (central_mean(controlled.at(series::kCase)) > (1 + misjudgement(control)) * ns) {
          reading.log_ratio = std::min(reading.log_ratio, std::log(ns / stored_->step_ns()));
        }
      }
    }
    return readings;
  }

  static Estimate estimate(const std::vector<Reading>& readings, const Control& control) {
    return estimate_change(readings, logs(control.ratios), control.probe_share());
  }

  [[nodiscard]] Finding by_stored_time() const {
    const Control& control = choose_control(rounds_, *stored_);
    const std::vector<Reading> readings =
        read_each(rounds_, [&](const Rounds& one) { return read_against(one, *stored_, control); });
    std::vector<double> ratios(readings.size());
    std::ranges::transform(readings, ratios.begin(),
                           [](const Reading& one) { return std::exp(one.log_ratio); });
    Metric metric = blank(clock_->name, stored_->step_ns());
    const double unit = std::exp(mean(logs(control.ratios)));
    metric.baseline_samples = on_scale_of(metric, unit, control.ratios);
    metric.samples = on_scale_of(metric, unit, ratios);
    const Estimate change = estimate(readings, control);
    Finding finding = by_interval(metric, change, bound_,
                                  {.false_alarms = test_.false_alarms,
                                   .is_final = test_.is_final,
                                   .may_pass = has_had_cores(),
                                   .doubt = std::log1p(cache_loss(control))});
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
      const Rounds& now = evidence.processes[pair].paired.*clock_->rounds;
      const Rounds& before = evidence.others[pair].paired.*clock_->rounds;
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
    Metric metric = blank(clock_->name, stored_ != nullptr ? stored_->step_ns() : unit);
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
    const bool is_recorded = stored_ != nullptr && !stored_->probes.ratios.empty();
    const double spread = is_recorded ? robust_spread(logs(stored_->control().ratios)) : 0;
    const double error = spread * std::numbers::sqrt2 / root;
    return paired.processes >= kSecondTest ||
           (paired.processes >= kSecondOpinion && is_ruled_out(paired.value, error, bound_));
  }

  [[nodiscard]] std::optional<Finding> unjudged() const {
    const bool is_main = clock_->rounds == &Timings::rounds;
    if (!is_main && (trial_->reference.clocks.empty() || clock_->rounds == &Timings::host_rounds)) {
      return std::nullopt;
    }
    const std::vector<double> times = process_times(rounds_, series::kCase);
    const double now = central_mean(times);
    const std::optional<double> elsewhere = trial_->reference.step_elsewhere_ns;
    // Only a launch-bound case cannot do without its kernels' time.
    const bool gates = !trial_->shows_time_only && (is_main || trial_->timings.back().launch_bound);
    return Finding{{.name = clock_->name,
                    .unit = Unit::kNanoseconds,
                    .shown_only = !gates,
                    .baseline = elsewhere,
                    .current = now,
                    .ratio = elsewhere ? std::optional(now / *elsewhere) : std::nullopt,
                    .samples = times}};
  }

  const Trial* trial_;
  const MetricKind* clock_;
  const TimeBaseline* stored_;
  std::vector<Rounds> rounds_;
  Bound bound_;
  IntervalTest test_;
};

std::optional<Finding> judge_overhead(const Trial& trial) {
  const std::vector<Rounds> rounds = rounds_by(trial.timings, &Timings::rounds);
  if (!rounds.front().contains(series::kTwin)) {
    return std::nullopt;
  }
  const std::optional<double> most = trial.policy.max_overhead;
  Metric metric{.name = metric::kOverhead,
                .unit = Unit::kTimes,
                .shown_only = trial.shows_time_only || !most,
                .limit = most};
  if (const TimeBaseline* const stored = trial.reference.find_clock(metric::kTime);
      stored != nullptr && stored->series_ns.contains(series::kTwin)) {
    metric.baseline = stored->step_ns() / stored->series_ns.at(series::kTwin);
  }
  const auto readings = read_each(rounds, [](const Rounds& one) {
    return read_pair(one.at(series::kCase), one.at(series::kTwin));
  });
  const double limit = most.value_or(std::numeric_limits<double>::infinity());
  return by_interval(metric, estimate_paired(readings), {.limit = limit, .reference = limit},
                     test_of(trial, kSideTestShare));
}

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
  for (const MetricKind& clock : clocks()) {
    const ClockJudge judge(trial, clock);
    const std::optional<Finding> finding = judge.judge();
    if (finding) {
      findings.push_back(*finding);
    }
    judge.add_backstops(finding && finding->metric.verdict >= Verdict::kImproved &&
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
      return describe_control(choose_control(rounds_by(trial.timings, &Timings::rounds), *stored));
  }
}

bool events_miss_the_work(const TimeBaseline* events, const TimeBaseline* host) {
  return events != nullptr && host != nullptr && events->step_ns() < host->step_ns() / 2;
}

}  // namespace perfgate
