#include "gate/jobs/merge_base.h"

#include "gate/builds/separate.h"
#include "io/text.h"

namespace perfgate {
namespace {

/// The last commit that changed a baseline's file. Empty if the code has not changed since.
std::string commit_of_recording(const std::string& file, const std::string& baselines) {
  const auto differs = [](const std::string& commit, const std::string& pathspec) {
    return !git({"diff", "--name-only", commit, "--", pathspec}).empty();
  };
  const std::string commit = git({"log", "-1", "--format=%H", "--", ":(literal)" + file});
  const bool committed = !commit.empty() && !differs("HEAD", ":(literal)" + file);
  return committed && differs(commit, ":(exclude,literal)" + baselines) ? commit : "";
}

}  // namespace

MergeBase::MergeBase(const Job& job) : job_(&job), baselines_(job.work / "base-baselines") {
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

std::filesystem::path MergeBase::build(const std::string& commit, const JobSettings& settings,
                                       const Hello& today) {
  if (!builds_.contains(commit) && !failures_.contains(commit)) {
    try {
      builds_.emplace(
          commit, build_commit(Launcher(job_->settings, say_on_terminal), commit, settings, today));
    } catch (const std::exception& error) {
      failures_[commit] = error.what();
    }
  }
  return failures_.contains(commit) ? throw Error(failures_[commit]) : builds_[commit]->files;
}

BuildSource MergeBase::source(bool always) {
  return [this, always](const CaseRunner& runner, const StoredBaseline& baseline) {
    return reference_for(runner, baseline, always);
  };
}

ReferenceBuild MergeBase::reference_for(const CaseRunner& runner, const StoredBaseline& baseline,
                                        bool always) {
  if (!snapshot_) {
    snapshot_ = read_base_snapshot(baselines_);
  }
  const std::string file = baseline_file_name(baseline.id);
  std::string commit = commit_;
  if (!always && (snapshot_->classes_of(file).empty() || has_new_reason(*snapshot_, baseline))) {
    const std::string& folder = job_->project.baselines;
    commit = commit_of_recording(
        fmt::format("{}/{}/{}", folder, environment_key(baseline.environment), file), folder);
    if (commit.empty()) {
      return same_build(runner);
    }
  }
  const std::string name =
      commit == commit_ ? "the merge base" : commit.substr(0, 12) + ", which has the baseline";
  const JobSettings settings = commit == commit_ ? settings_ : read_job_settings(commit);
  const std::string binary = find_namesake(settings.pre_merge, runner.test().binary);
  if (binary.empty()) {
    throw Error(name + " does not gate this binary");
  }
  return {.name = "a build of " + name,
          .binary = build(commit, settings, runner.hello()) / binary,
          .commit = commit,
          .verify = [](const Hello& /*its*/, const LoadedCode& loaded, const LoadedCode& other) {
            require_separate_libraries(loaded, other);
          }};
}

}  // namespace perfgate
