#pragma once

#include <map>
#include <optional>
#include <string>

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
  std::filesystem::path build(const Hello& today) { return build(commit_, settings_, today); }
  /// The merge base stands for a baseline, unless the branch has rightly recorded that anew.
  /// `always` is for baselines that were just recorded from it.
  BuildSource source(bool always = false);

 private:
  std::filesystem::path build(const std::string& commit, const JobSettings& settings,
                              const Hello& today);
  ReferenceBuild reference_for(const CaseRunner& runner, const StoredBaseline& baseline,
                               bool always);

  const Job* job_;
  std::string commit_;
  JobSettings settings_;
  std::filesystem::path baselines_;
  std::optional<Snapshot> snapshot_;
  std::map<std::string, KeptBuildPtr> builds_;
  std::map<std::string, std::string> failures_;  ///< By commit, so that none is tried twice.
};

}  // namespace perfgate
