#pragma once

#include <optional>
#include <string>

#include "gate/builds/commit_builds.h"
#include "gate/jobs/job.h"
#include "store/snapshot.h"

namespace perfgate {

/// The commit that a branch left from, and the builds that its pre-merge job makes from git.
class MergeBase {
 public:
  /// Reads its settings, and copies its baselines. `job` must outlive it.
  explicit MergeBase(const Job& job);

  [[nodiscard]] const std::string& commit() const { return commit_; }
  [[nodiscard]] const JobSettings& settings() const { return settings_; }
  [[nodiscard]] const std::filesystem::path& baselines() const { return baselines_; }

  /// Builds it if need be, and gives the top of its checkout. `today` is of the branch's build.
  std::filesystem::path build(const Hello& today) {
    return builds_.build(commit_, settings_, today);
  }
  /// A baseline is held against the commit that recorded it, so that small losses add up. The merge
  /// base stands in if that one cannot be built, and `always` for baselines that were just recorded
  /// from it.
  std::vector<BuildSource> sources(bool always = false);
  /// Gives a case that has slowed a first cause of drift, if it passes against the merge base.
  void name_drift(const Settings& settings, const Hello& today, CaseResult& result);

 private:
  /// Empty for the working tree itself.
  std::string commit_behind(const Baseline& baseline);
  ReferenceBuild reference_at(const std::string& commit, const std::string& name,
                              const CaseRunner& runner, const Baseline& baseline);
  const Snapshot& snapshot();

  const Job* job_;
  std::string commit_;
  JobSettings settings_;
  std::filesystem::path baselines_;
  std::optional<Snapshot> snapshot_;
  CommitBuilds builds_;
};

}  // namespace perfgate
