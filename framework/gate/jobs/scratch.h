#pragma once

#include "gate/jobs/job.h"
#include "store/reasons.h"

namespace perfgate {

/// A copy of the baselines to record into, and its changes as a patch. It is a repository of its
/// own, so that no setting of the project's shapes the patch.
class Scratch {
 public:
  explicit Scratch(const Job& job);

  [[nodiscard]] std::filesystem::path baselines() const { return root_ / job_->project.baselines; }
  void apply(const std::filesystem::path& patch) const;
  /// Writes the job's baselines.patch for that class of runner, or for all. False if it is empty.
  bool write_patch(const std::set<std::string>& keys = {""}) const;

 private:
  [[nodiscard]] std::string reasons() const {
    return job_->project.baselines + "/" + kReasonsFolder;
  }
  std::string run_git(std::vector<std::string> arguments,
                      const std::string& if_failed = "git failed") const;

  const Job* job_;
  std::filesystem::path root_;
  std::string tree_;
};

}  // namespace perfgate
