#include "gate/jobs/merge_base.h"

#include "gate/compare.h"
#include "io/text.h"

namespace perfgate {
namespace {

/// Whether the commits differ only in their baselines. With one, the other is the working tree.
bool has_same_code(std::vector<std::string> commits, const std::string& baselines) {
  commits.insert(commits.begin(), {"diff", "--name-only"});
  commits.insert(commits.end(), {"--", ":(exclude,literal)" + baselines});
  return git(commits).empty();
}

}  // namespace

MergeBase::MergeBase(const Job& job)
    : job_(&job), baselines_(job.work / "base-baselines"), builds_(job.settings) {
  const std::string& name = job.options.base;
  if (name.empty()) {
    throw Error("--base must name the branch that this one is to be merged into");
  }
  const std::string target =
      find_commit(name, fmt::format("--base '{}' is no commit here; fetch it", name));
  commit_ =
      git({"merge-base", "HEAD", target},
          fmt::format(
              "HEAD and '{}' have no common ancestor here; a shallow clone needs the whole history",
              name));
  settings_ = commit_has(commit_, kJobSettingsFile)
                  ? read_job_settings(commit_)
                  : JobSettings{.baselines = job.project.baselines};
  export_folder(commit_, settings_.baselines, baselines_);
}

const Snapshot& MergeBase::snapshot() {
  if (!snapshot_) {
    snapshot_ = read_base_snapshot(baselines_);
  }
  return *snapshot_;
}

std::string MergeBase::commit_behind(const Baseline& baseline) {
  const std::string& folder = job_->project.baselines;
  // What the branch has recorded stands only if it is new, or has a reason.
  if (snapshot().classes_of(baseline_file_name(baseline.id)).empty() ||
      has_new_reason(snapshot(), baseline)) {
    const std::string commit = commit_of_recording("HEAD", baseline, folder);
    return commit.empty() || has_same_code({commit}, folder) ? "" : commit;
  }
  const std::string commit = commit_of_recording(commit_, baseline, settings_.baselines);
  return commit.empty() || has_same_code({commit, commit_}, folder) ? commit_ : commit;
}

std::vector<BuildSource> MergeBase::sources(bool always) {
  const auto own_commit = [this, always](const CaseRunner& runner, const StoredBaseline& baseline) {
    const std::string commit = always ? commit_ : commit_behind(baseline);
    if (commit.empty()) {
      return same_build(runner, baseline.inputs);
    }
    return reference_at(
        commit,
        commit == commit_ ? "the merge base" : commit.substr(0, 12) + ", which has the baseline",
        runner, baseline);
  };
  const auto stand_in = [this, always](const CaseRunner& runner, const StoredBaseline& baseline) {
    const std::string commit = always ? commit_ : commit_behind(baseline);
    if (commit.empty() || commit == commit_ ||
        !ask_git({"merge-base", "--is-ancestor", commit, commit_})) {
      throw Error("no later commit can stand in");
    }
    return reference_at(
        commit_,
        fmt::format("the merge base, since {:.12}, which has the baseline, failed", commit), runner,
        baseline);
  };
  return {own_commit, stand_in};
}

void MergeBase::name_drift(const Settings& settings, const Hello& today, CaseResult& result) {
  const auto slower = std::ranges::find_if(result.metrics, [](const Metric& metric) {
    return metric.fails() && metric.gating() == Gating::kClock;
  });
  if (slower == result.metrics.end()) {
    return;
  }
  const Baseline* const baseline = snapshot().find(
      baseline_file_name({result.test, result.label, result.params}), result.environment);
  const std::string old = find_namesake(settings_.pre_merge, result.binary);
  if (baseline == nullptr || old.empty() || result.reason != baseline->reason) {
    return;
  }
  const std::string recorded = commit_behind(*baseline);
  if (recorded == commit_) {
    return;
  }
  Settings one_test = settings;
  one_test.filter = result.test;
  one_test.evidence_folder.clear();  // The verdict rests on what is there already.
  Launcher launcher(one_test, say_on_terminal);
  try {
    for (const CaseResult& own :
         compare(launcher, build(today) / old, find_namesake(job_->project.pre_merge, old),
                 {.only_case = result.name, .names_functions = false})) {
      const Metric* const share = own.name == result.name ? own.find(slower->name) : nullptr;
      if (share != nullptr && share->verdict >= Verdict::kImproved) {
        result.cause.insert(result.cause.begin(), {Remark::kDrift, {recorded}, {*share->ratio}});
      }
    }
  } catch (const Error& error) {  // It cannot change the verdict.
    result.notes.push_back({Remark::kDriftUnknown, {error.what()}});
  }
}

ReferenceBuild MergeBase::reference_at(const std::string& commit, const std::string& name,
                                       const CaseRunner& runner, const Baseline& baseline) {
  return builds_.reference_at(commit, commit == commit_ ? settings_ : settings_for(commit), name,
                              runner, baseline);
}

}  // namespace perfgate
