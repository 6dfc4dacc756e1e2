#include "gate/builds/commit_builds.h"

#include <set>

#include "gate/builds/checkout.h"
#include "gate/builds/inputs.h"
#include "gate/builds/separate.h"
#include "gate/suite.h"
#include "io/text.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// Those of `files` that a commit's checkout has no form of its own for, as git does not track
/// them.
std::vector<ReadFile> shared_with(const std::vector<std::string>& opened,
                                  std::vector<ReadFile> files) {
  std::error_code gone;
  std::set<fs::path> real;
  for (const std::string& path : opened) {
    real.insert(fs::canonical(path, gone));
  }
  std::erase_if(
      files, [&](const ReadFile& file) { return !real.contains(fs::canonical(file.path, gone)); });
  return files;
}

/// Has git run in the repository that holds a baseline folder, and gives what its settings call
/// that folder. Empty if it is in none, or they name another.
std::string enter_repository_of(const fs::path& folder) {
  const auto top = ask_git({"-C", folder, "rev-parse", "--show-toplevel"});
  if (!top) {
    return "";
  }
  if (!exists(fs::path(*top) / kJobSettingsFile)) {
    throw Error(fmt::format("with a {}, it would be built from git", kJobSettingsFile));
  }
  use_repository(*top);
  if (*top != working_tree()) {
    return "";
  }
  const std::string baselines = read_job_settings().baselines;
  std::error_code absent;
  return fs::equivalent(working_tree() / baselines, folder, absent) ? baselines : "";
}

}  // namespace

std::string commit_of_recording(const std::string& tip, const Baseline& baseline,
                                const std::string& baselines) {
  const std::string file = fmt::format("{}/{}/{}", baselines, environment_key(baseline.environment),
                                       baseline_file_name(baseline.id));
  const std::string commits = git({"log", "--no-show-signature", "--format=%H", "--reverse",
                                   "-S" + baseline.recorded, tip, "--", ":(literal)" + file});
  return commits.substr(0, commits.find('\n'));
}

fs::path CommitBuilds::failure_file(const std::string& commit) const {
  return writable_cache_folder(*settings_) / "failed-builds" / commit;
}

fs::path CommitBuilds::build(const std::string& commit, const JobSettings& project,
                             const Hello& today) {
  const std::string& run = settings_->shared_run;
  if (!run.empty() && exists(failure_file(commit)) &&
      read_file(failure_file(commit), 1024) == run) {
    throw Error(
        fmt::format("the build of {} failed in an earlier test, whose log says why", commit));
  }
  if (!builds_.contains(commit) && !failures_.contains(commit)) {
    try {
      builds_.emplace(commit,
                      build_commit(Launcher(*settings_, say_on_terminal), commit, project, today));
    } catch (const std::exception& error) {
      failures_[commit] = error.what();
      if (!run.empty()) {
        write_file_atomically(failure_file(commit), run);
      }
    }
  }
  return failures_.contains(commit) ? throw Error(failures_[commit]) : builds_[commit]->files;
}

ReferenceBuild CommitBuilds::reference_at(const std::string& commit, const JobSettings& project,
                                          const std::string& name, const CaseRunner& runner,
                                          const Baseline& baseline) {
  const std::string binary = find_namesake(project.all_binaries(), runner.test().binary);
  if (binary.empty()) {
    throw Error(name + " does not gate this binary");
  }
  const auto verify = [&runner, inputs = baseline.inputs](const Hello& /*hello*/, const Counts& its,
                                                          const Counts& candidate) {
    require_separate_libraries(its.code, candidate.code);
    if (inputs && its.opened) {
      require_unchanged(runner, shared_with(*its.opened, find_changed(*inputs, inputs_of(candidate),
                                                                      project_of(runner))));
    }
  };
  return {.name = "a build of " + name,
          .binary = build(commit, project, runner.hello()) / binary,
          .commit = commit,
          .verify = verify};
}

ReferenceBuild CommitBuilds::recorded(const CaseRunner& runner, const StoredBaseline& baseline) {
  const fs::path folder = fs::weakly_canonical(
      fs::absolute(settings_->for_job.value_or(baseline_folder(*settings_, runner.hello()))));
  const std::string baselines = enter_repository_of(folder);
  const std::string commit =
      baselines.empty() || baseline.local ? "" : commit_of_recording("HEAD", baseline, baselines);
  if (commit.empty()) {
    throw Error("no commit has this baseline");
  }
  // The oldest commit of a shallow clone seems to have added every file.
  if (git({"rev-parse", "--is-shallow-repository"}) == "true" &&
      !ask_git({"rev-parse", "--quiet", "--verify", commit + "^"})) {
    throw Error(
        "this shallow clone lacks the commit that recorded it; run `git fetch --unshallow`");
  }
  ReferenceBuild build =
      reference_at(commit, settings_for(commit), commit.substr(0, 12) + ", which has the baseline",
                   runner, baseline);
  build.verify = [verify = build.verify, environment = baseline.environment](
                     const Hello& hello, const Counts& its, const Counts& candidate) {
    if (hello.environment != environment) {
      throw Error(
          fmt::format("{} builds it for {}", kJobSettingsFile, environment_key(hello.environment)));
    }
    verify(hello, its, candidate);
  };
  return build;
}

}  // namespace perfgate
