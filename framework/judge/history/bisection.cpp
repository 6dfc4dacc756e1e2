#include "judge/history/bisection.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace perfgate {
namespace {

/// A commit with this part of the change is its cause. Two equal steps have a half each.
constexpr double kWholePart = 0.7;
/// A comparison is repeated until it is so many standard errors from where the answer turns.
constexpr double kSureErrors = 2;
constexpr int kMostRepeats = 3;
constexpr int kMostConfirmations = 4;
/// How often two neighbours that do not differ enough are held against the good commit again.
constexpr int kMostRechecks = 2;

/// Repeated comparisons of the same two commits.
struct Pool {
  int runs = 0;
  double weight = 0;
  double sum = 0;
  double squared_errors = 0;

  void add(const Difference& one) {
    ++runs;
    weight += one.weight;
    sum += one.weight * one.value;
    squared_errors += std::pow(one.weight * one.error, 2);
  }
  [[nodiscard]] double mean() const { return runs == 0 ? 0 : sum / weight; }
  [[nodiscard]] double error() const { return runs == 0 ? 0 : std::sqrt(squared_errors) / weight; }
};

class Search {
 public:
  Search(std::size_t last, const Difference& whole, const CompareCommits& compare)
      : last_(last), compare_(&compare) {
    levels_[0];
    levels_[last].add(whole);
  }

  Located run() {
    std::map<std::size_t, Pool> steps;
    std::map<std::size_t, int> rechecks;
    while (true) {
      const auto [before, after] = bracket();
      if (const std::optional<std::size_t> middle = untried_between(before, after)) {
        measure_level(*middle);
        continue;
      }
      Pool& step = steps[after];
      confirm(before, after, step);
      const double difference =
          step.runs > 0 ? step.mean() : levels_[after].mean() - levels_[before].mean();
      const bool is_whole = part(difference) >= kWholePart || last_ == 1;
      if (is_whole || step.error() == 0 || ++rechecks[after] > kMostRechecks) {
        Located located{before, after, difference, is_whole};
        for (const auto& [commit, level] : levels_) {
          located.levels[commit] = level.mean();
        }
        return located;
      }
      // One of the two may have been put on the wrong side.
      for (const std::size_t commit : {before, after}) {
        if (commit > 0) {
          add(0, commit, levels_[commit]);
        }
      }
    }
  }

 private:
  [[nodiscard]] double part(double difference) const {
    return difference / levels_.at(last_).mean();
  }

  [[nodiscard]] bool is_sure(const Pool& pool, double turning_part) const {
    const Pool& whole = levels_.at(last_);
    return pool.runs > 0 &&
           std::abs(pool.mean() - turning_part * whole.mean()) >=
               kSureErrors * std::hypot(pool.error(), turning_part * whole.error());
  }

  bool add(std::size_t base, std::size_t later, Pool& pool) {
    const std::optional<Difference> difference = (*compare_)(base, later);
    if (difference) {
      pool.add(*difference);
    }
    return difference.has_value();
  }

  /// The neighbours among those measured that a single step fits best between.
  [[nodiscard]] std::pair<std::size_t, std::size_t> bracket() const {
    std::pair<std::size_t, std::size_t> best{0, last_};
    double least = std::numeric_limits<double>::infinity();
    double misfit = 0;
    for (auto level = levels_.begin(); level->first != last_; ++level) {
      misfit += level->second.weight * (2 * part(level->second.mean()) - 1);
      if (misfit < least) {
        least = misfit;
        best = {level->first, std::next(level)->first};
      }
    }
    return best;
  }

  [[nodiscard]] std::optional<std::size_t> untried_between(std::size_t before,
                                                           std::size_t after) const {
    const std::size_t middle = (before + after) / 2;
    for (std::size_t distance = 0; distance < after - before; ++distance) {
      for (const std::size_t commit : {middle + distance, middle - distance}) {
        if (commit > before && commit < after && !failed_.contains(commit)) {
          return commit;
        }
      }
    }
    return std::nullopt;
  }

  void measure_level(std::size_t commit) {
    Pool level;
    while (level.runs < kMostRepeats && !is_sure(level, 0.5) && add(0, commit, level)) {
    }
    if (level.runs > 0) {
      levels_[commit] = level;
    } else {
      failed_.insert(commit);
    }
  }

  /// The first comparison stopped when it looked large, so the whole is measured again too.
  void confirm(std::size_t before, std::size_t after, Pool& step) {
    while (step.runs < kMostConfirmations && !is_sure(step, kWholePart) &&
           add(before, after, step)) {
      if (Pool& whole = levels_[last_]; whole.runs <= step.runs && !is_sure(step, kWholePart)) {
        add(0, last_, whole);
      }
    }
  }

  std::size_t last_;
  const CompareCommits* compare_;
  std::map<std::size_t, Pool> levels_;
  std::set<std::size_t> failed_;
};

bool is_a_ratio(const Metric& metric) {
  return metric.unit == Unit::kNanoseconds && metric.ratio > 0;
}

}  // namespace

std::optional<Difference> difference_in(const CaseResult& result, const std::string& metric_name) {
  const Metric* const metric = result.find(metric_name);
  if (metric == nullptr || result.verdict == Verdict::kError || result.change != Change::kNone) {
    return std::nullopt;
  }
  if (!is_a_ratio(*metric)) {
    return Difference{metric->current - metric->baseline.value_or(0)};
  }
  // Without an interval, nothing is sure before it has been repeated.
  const double error =
      metric->low > 0 && metric->high ? std::log(*metric->high / *metric->low) / 4 : 1;
  return Difference{std::log(*metric->ratio), error,
                    static_cast<double>(std::max<std::int64_t>(result.processes, 1))};
}

Metric with_difference(const Metric& metric, double value) {
  const double before = metric.baseline.value_or(0);
  const double now = is_a_ratio(metric) ? before * std::exp(value) : before + value;
  return {.name = metric.name,
          .unit = metric.unit,
          .baseline = before,
          .current = now,
          .ratio = before > 0 ? std::optional(now / before) : std::nullopt};
}

Located locate_change(std::size_t last, const Difference& whole, const CompareCommits& compare) {
  return Search(last, whole, compare).run();
}

}  // namespace perfgate
