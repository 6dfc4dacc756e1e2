#include "judge/history/history_changes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/text.h"
#include "judge/history/shifts.h"
#include "judge/summary.h"

namespace perfgate {
namespace {

/// Without these, the least wobble of an exact series would be a change.
constexpr double kLeastTimeNoise = 0.0005;
constexpr double kLeastCountNoise = 0.002;
/// A step of fewer deviations may lie so many runs from where it shows.
constexpr double kSharpStep = 8;
constexpr std::size_t kRunsOfDoubt = 2;
/// A new baseline is tied to the old by one measurement, whose error is no change.
constexpr double kLeastStepAtANewBaseline = 3.5;

class SeriesReader {
 public:
  SeriesReader(const History& history, const CaseHistory& one, const Series& series)
      : history_(&history), case_(&one), series_(&series), kind_(&kind_of(series.metric)) {
    for (std::size_t run = 0; run < series.values.size(); ++run) {
      if (!std::isnan(series.values[run])) {
        runs_.push_back(run);
      }
    }
  }

  void add_changes(const std::string& program, std::vector<HistoryChange>& changes) const {
    // A metric's slack then weighs as much as one percent.
    const double offset = is_time() ? 0 : 1 + 100 * kind_->slack;
    std::vector<double> values(runs_.size());
    std::ranges::transform(runs_, values.begin(), [&](std::size_t run) {
      return std::log(series_->values[run] + offset);
    });
    const std::vector<Shift> shifts =
        find_shifts(std::move(values), is_time() ? kLeastTimeNoise : kLeastCountNoise);
    for (std::size_t index = 0; index < shifts.size(); ++index) {
      const Shift& shift = shifts[index];
      if (shift.deviations < kLeastStepAtANewBaseline && is_at_a_new_baseline(shift)) {
        continue;
      }
      const auto value_of = [&](double level) {
        return is_time() ? round_to_digits(std::exp(level), 5)
                         : std::max(std::round(std::exp(level) - offset), 0.0);
      };
      HistoryChange& change = changes.emplace_back(
          HistoryChange{.name = case_->name,
                        .metric = series_->metric,
                        .environment = case_->environment,
                        .binary = case_->binary,
                        .kind = shift.is_drift ? "drift" : "step",
                        .from_run = static_cast<std::int64_t>(runs_[shift.from]),
                        .run = static_cast<std::int64_t>(runs_[shift.to]),
                        .from_commit = run_at(shift.from).commit,
                        .commit = run_at(shift.to).commit,
                        .subject = run_at(shift.to).subject,
                        .baseline = value_of(shift.before),
                        .current = value_of(shift.after)});
      change.ratio =
          round_to_digits(change.current / (change.baseline > 0 ? change.baseline : 1), 5);
      const std::size_t next =
          index + 1 < shifts.size() ? shifts[index + 1].from : runs_.size() - 1;
      change.reason = reason_between(runs_[widened(shift).first], runs_[next]);
      change.bisect = bisect_command(program, shift, change.ratio);
    }
  }

 private:
  [[nodiscard]] bool is_time() const { return kind_->unit == Unit::kNanoseconds; }
  [[nodiscard]] const HistoryRun& run_at(std::size_t point) const {
    return history_->runs[runs_[point]];
  }

  /// The points that the change surely lies between.
  [[nodiscard]] std::pair<std::size_t, std::size_t> widened(const Shift& shift) const {
    const std::size_t doubt = shift.deviations < kSharpStep && is_time() ? kRunsOfDoubt : 0;
    return {shift.from - std::min(shift.from, doubt), std::min(shift.to + doubt, runs_.size() - 1)};
  }

  [[nodiscard]] bool is_at_a_new_baseline(const Shift& shift) const {
    const auto [from, to] = widened(shift);
    return shift.to == shift.from + 1 &&
           std::ranges::any_of(series_->new_baselines,
                               [first = runs_[from], last = runs_[to]](std::size_t run) {
                                 return run > first && run <= last;
                               });
  }

  [[nodiscard]] std::string reason_between(std::size_t after, std::size_t last) const {
    const auto found = std::ranges::find_if(case_->accepted, [&](const Accepted& one) {
      return std::cmp_greater(one.run, after) && std::cmp_less_equal(one.run, last);
    });
    return found == case_->accepted.end() ? "" : found->reason;
  }

  [[nodiscard]] std::string bisect_command(const std::string& program, const Shift& shift,
                                           double ratio) const {
    const auto [from, to] = widened(shift);
    if (run_at(from).commit == run_at(to).commit) {
      return "";
    }
    const std::string device = case_->environment.substr(0, case_->environment.find('-'));
    return fmt::format("{} bisect {:.12} {:.12} --filter {} --metric {}{}{}", shell_quote(program),
                       run_at(from).commit, run_at(to).commit, shell_quote(case_->test),
                       shell_quote(series_->metric),
                       device == "cpu" || device == "cuda" ? " --device " + device : "",
                       std::abs(ratio - 1) >= (is_time() ? 0.03 : 0.02)
                           ? ""
                           : (is_time() ? " --threshold 1%" : " --memory-threshold 0%"));
  }

  const History* history_;
  const CaseHistory* case_;
  const Series* series_;
  const MetricKind* kind_;
  std::vector<std::size_t> runs_;  ///< Those that have a value.
};

/// Whether `other` has said it all: processor time moves with the time, and all of a binary's cases
/// load alike.
bool repeats(const HistoryChange& change, const HistoryChange& other) {
  const bool is_same_thing =
      change.metric == metric::kLoadTime
          ? other.metric == metric::kLoadTime
          : change.metric == metric::kCpuTime && other.metric == metric::kTime &&
                change.name == other.name &&
                std::abs(change.ratio - other.ratio) < std::abs(other.ratio - 1) / 2;
  return is_same_thing && change.binary == other.binary &&
         change.environment == other.environment &&
         std::cmp_less_equal(std::abs(change.run - other.run), kRunsOfDoubt);
}

}  // namespace

std::vector<HistoryChange> find_changes(const History& history, const std::string& program) {
  std::vector<HistoryChange> changes;
  for (const CaseHistory& one : history.cases) {
    for (const Series& series : one.series) {
      std::vector<HistoryChange> found;
      SeriesReader(history, one, series).add_changes(program, found);
      for (const HistoryChange& change : found) {
        if (std::none_of(changes.rbegin(), changes.rend(),
                         [&](const HistoryChange& other) { return repeats(change, other); })) {
          changes.push_back(change);
        }
      }
    }
  }
  std::ranges::stable_sort(changes, std::greater{}, [](const HistoryChange& change) {
    return std::pair(change.run, change.ratio);
  });
  return changes;
}

}  // namespace perfgate
