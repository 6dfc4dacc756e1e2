#include "gate/bisect/bisect.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "gate/bisect/commit_pairs.h"
#include "gate/suite.h"
#include "io/text.h"
#include "judge/history/bisection.h"
#include "report/phrases.h"
#include "report/remark_text.h"
#include "report/runs.h"
#include "store/bisect_log.h"

namespace perfgate {
namespace {

using Commits = std::vector<std::string>;

/// The first parents of `bad` that `good` lacks, the oldest first, after the one that they start
/// from.
Commits line_of_commits(const std::string& good, const std::string& bad) {
  const std::string listed = git({"rev-list", "--first-parent", "--reverse", good + ".." + bad});
  const auto names = split(listed, '\n');
  if (names.empty()) {
    throw Error(
        fmt::format("{} has no commit that {} lacks; give the good commit first", bad, good));
  }
  Commits commits(names.begin(), names.end());
  commits.insert(
      commits.begin(),
      find_commit(
          commits.front() + "^",
          fmt::format("{} does not lead to {}; in a shallow clone, run `git fetch --unshallow`",
                      good, bad)));
  return commits;
}

/// One that has failed, before one that has improved.
const Metric* changed_metric(const CaseResult& result, const std::string& wanted) {
  for (const Verdict verdict : {Verdict::kRegressed, Verdict::kImproved}) {
    for (const Metric& metric : result.metrics) {
      if (metric.verdict == verdict && (wanted.empty() ? metric.fails() : metric.name == wanted) &&
          difference_in(result, metric.name).value_or(Difference{}).value != 0) {
        return &metric;
      }
    }
  }
  return nullptr;
}

class Bisector {
 public:
  Bisector(Settings settings, const Commits& commits, std::string metric_name)
      : settings_(std::move(settings)),
        metric_(std::move(metric_name)),
        pairs_(settings_, commits.back()),
        log_(writable_cache_folder(settings_),
             fmt::format("{} {} {}", spell_command(settings_, metric_, {}, settings_.filter),
                         commits.front(), commits.back())) {}

  Bisection run(const Commits& commits) {
    if (log_.size() > 0) {
      say_on_terminal(fmt::format("Resuming after {} comparisons", log_.size()));
    }
    Bisection found{.good = commits.front(), .bad = commits.back()};
    if (choose_case(found)) {
      search(commits, *difference_in(chosen_, metric_), found);
      while (found.outcome == Bisection::kOneCommit && found.untested.empty() &&
             search_merged_branch(found)) {
      }
    }
    log_.discard();
    return found;
  }

 private:
  bool choose_case(Bisection& found) {
    const std::vector<CaseResult> cases = worst_first(log_.recall_or(found.good, found.bad, [&] {
      say_on_terminal("Confirming the difference");
      return pairs_.compare(found.good, found.bad, settings_, {});
    }));
    for (const CaseResult& result : cases) {
      const Metric* const metric = changed_metric(result, metric_);
      if (metric != nullptr && found.name.empty()) {
        chosen_ = result;
        found.name = result.name;
        found.change = *metric;
      } else if (metric != nullptr && metric->fails()) {
        found.other_cases.push_back(result.name);
      }
    }
    if (found.name.empty() && cases.front().verdict == Verdict::kError) {
      log_.discard();
      throw Error(fmt::format("{}: {}", one_line(cases.front().name), cases.front().message));
    }
    if (found.name.empty()) {
      for (const CaseResult& result : cases) {
        const Metric* const metric = result.find(metric_.empty() ? metric::kTime : metric_);
        found.cause.push_back(fmt::format("{}: {} {}", result.name, to_text(result.verdict),
                                          change_and_interval(metric)));
      }
      return false;
    }
    metric_ = found.change.name;
    // The gate then tells half the change from none. A count needs no more than a few pairs.
    const bool is_time =
        kind_of(metric_).scope == Scope::kTime && found.change.unit == Unit::kNanoseconds;
    const double size = std::abs(found.change.ratio.value_or(2) - 1);
    settings_.threshold = Percent{is_time ? std::clamp(size, settings_.threshold->fraction,
                                                       std::max(settings_.threshold->fraction, 0.5))
                                          : 1};
    settings_.filter = chosen_.test;
    return true;
  }

  /// An error stands for a commit that cannot be built or run.
  CaseResult compare_commits(const std::string& base, const std::string& commit,
                             bool names_functions) {
    const auto measure = [&]() -> std::vector<CaseResult> {
      CaseResult result{.message = "it lacks the case"};
      try {
        for (CaseResult& one : pairs_.compare(
                 base, commit, settings_,
                 {.only_case = chosen_.name, .names_functions = names_functions}, chosen_.binary)) {
          if (one.name == chosen_.name) {
            result = std::move(one);
          }
        }
      } catch (const Error& error) {
        result.message = error.what();
      }
      const Metric* const metric = difference_in(result, metric_) ? result.find(metric_) : nullptr;
      say_on_terminal(
          metric == nullptr
              ? fmt::format("Stepping over {:.12}: {}", commit,
                            result.message.empty() ? "it has no " + metric_ : result.message)
              : fmt::format("{:.12} against {:.12}: {} {}", commit, base, old_and_new(metric),
                            change_and_interval(metric)));
      return {result};
    };
    const std::vector<CaseResult> cases = log_.recall_or(base, commit, measure);
    return cases.empty() ? CaseResult{} : cases.front();
  }

  void search(const Commits& commits, const Difference& whole, Bisection& found) {
    std::map<std::pair<std::size_t, std::size_t>, CaseResult> results;
    std::set<std::size_t> measured{commits.size() - 1};
    const Located located =
        locate_change(commits.size() - 1, whole, [&](std::size_t base, std::size_t later) {
          CaseResult& kept = results[{base, later}];
          // Only a pair of neighbours is worth the sampling of stacks.
          const bool are_neighbours =
              measured.contains(later) && *measured.upper_bound(base) == later;
          CaseResult result =
              compare_commits(commits[base], commits[later], are_neighbours && kept.stacks.empty());
          const std::optional<Difference> difference = difference_in(result, metric_);
          if (difference) {
            measured.insert(later);
            kept = kept.stacks.empty() ? std::move(result) : kept;
          }
          return difference;
        });
    const Metric overall = *chosen_.find(metric_);
    found.levels.clear();
    for (const auto& [index, level] : located.levels) {
      const Metric metric = with_difference(overall, level);
      found.levels.push_back(
          {commits[index], subject_of(commits[index]), metric.current, metric.ratio});
    }
    found.outcome = located.is_whole ? Bisection::kOneCommit : Bisection::kSpread;
    found.change = with_difference(overall, located.levels.rbegin()->second);
    found.cause = describe(chosen_.cause);
    if (located.is_whole) {
      const CaseResult& step = results[{located.before, located.after}];
      found.commit = commits[located.after];
      found.subject = subject_of(found.commit);
      found.untested.assign(&commits[located.before + 1], &commits[located.after]);
      found.change = with_difference(step.find(metric_) == nullptr ? overall : *step.find(metric_),
                                     located.difference);
      found.cause = step.cause.empty() ? found.cause : describe(step.cause);
      found.notes = describe(step.notes);
      difference_ = located.difference;
    }
  }

  /// False if the commit is no merge, or the change is of no one commit on its branch.
  bool search_merged_branch(Bisection& found) {
    const auto tip = ask_git({"rev-parse", "--verify", found.commit + "^2"});
    if (!tip || !ask_git({"merge-base", found.commit + "^", *tip}) ||
        ask_git({"merge-base", "--is-ancestor", *tip, found.commit + "^"})) {
      return false;
    }
    const Commits branch = line_of_commits(found.commit + "^", *tip);
    const auto whole =
        difference_in(compare_commits(branch.front(), branch.back(), false), metric_);
    if (!whole || whole->value / difference_ < 0.5) {
      return false;
    }
    Bisection inner = found;
    search(branch, *whole, inner);
    if (inner.outcome != Bisection::kOneCommit) {
      return false;
    }
    inner.merge = found.merge.empty() ? found.commit : found.merge;
    found = std::move(inner);
    return true;
  }

  Settings settings_;
  std::string metric_;
  CommitPairs pairs_;
  BisectLog log_;
  CaseResult chosen_;
  double difference_ = 0;  ///< At the commit that was found last.
};

}  // namespace

Bisection bisect(const Settings& settings, const std::string& good, const std::string& bad,
                 const std::string& metric_name) {
  if (!metric_name.empty() && (kind_of(metric_name).gating == Gating::kNever)) {
    throw Error(fmt::format("--metric {}: no metric of that name gates; docs/usage.md lists them",
                            one_line(metric_name)));
  }
  require_repository();
  const std::string start = find_commit(good, one_line(good) + ": no such commit");
  const Commits commits =
      line_of_commits(start, find_commit(bad, one_line(bad) + ": no such commit"));
  if (commits.front() != start) {
    say_on_terminal(fmt::format("Starting from {:.12}, where the line of {} leaves that of {}",
                                commits.front(), bad, good));
  }
  Settings own = settings;
  own.threshold = settings.threshold.value_or(Percent{kBisectThreshold});
  own.shard.reset();
  return Bisector(own, commits, metric_name).run(commits);
}

}  // namespace perfgate
