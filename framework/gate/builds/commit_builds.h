#pragma once

// Reference builds that are made from git, for what the cache of recorded ones lacks.

#include <map>
#include <string>

#include "gate/builds/commits.h"
#include "gate/builds/references.h"

namespace perfgate {

/// The commit, among those that lead to `tip`, which first had that recording in the folder
/// `baselines`. Empty if none has.
std::string commit_of_recording(const std::string& tip, const Baseline& baseline,
                                const std::string& baselines);

/// Builds commits, and tries none twice.
class CommitBuilds {
 public:
  /// `settings` must outlive it.
  explicit CommitBuilds(const Settings& settings) : settings_(&settings) {}

  /// Gives the top of its checkout. `today` is of the build that it will be compared with.
  std::filesystem::path build(const std::string& commit, const JobSettings& project,
                              const Hello& today);
  /// `name` stands for the commit, for the reader of a result.
  ReferenceBuild reference_at(const std::string& commit, const JobSettings& project,
                              const std::string& name, const CaseRunner& runner,
                              const Baseline& baseline);
  /// That of the commit which recorded the baseline, in the repository that holds its file.
  ReferenceBuild recorded(const CaseRunner& runner, const StoredBaseline& baseline);

 private:
  /// Where the tests of one run, each in a process of its own, leave word of a failed build.
  [[nodiscard]] std::filesystem::path failure_file(const std::string& commit) const;

  const Settings* settings_;
  std::map<std::string, KeptBuildPtr> builds_;
  std::map<std::string, std::string> failures_;
};

}  // namespace perfgate
