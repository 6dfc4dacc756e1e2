#pragma once

#include <map>
#include <string>
#include <vector>

#include "gate/builds/commits.h"
#include "gate/compare.h"

namespace perfgate {

/// Builds commits into the cache as they are needed, and compares them.
class CommitPairs {
 public:
  /// The build of `newest` shows what kind of machine this is.
  CommitPairs(Settings settings, std::string newest)
      : settings_(std::move(settings)), newest_(std::move(newest)) {}

  /// Runs the tests that `settings` select from the binaries that both commits have, or from
  /// `only_binary`. Throws an Error if either does not build.
  std::vector<CaseResult> compare(const std::string& base, const std::string& commit,
                                  const Settings& settings, const CompareOptions& options,
                                  const std::string& only_binary = "");

 private:
  struct Built {
    KeptBuildPtr kept;
    std::vector<std::string> binaries;
  };
  const Built& build(const std::string& commit, const Hello& machine);
  const Hello& machine();

  Settings settings_;
  std::string newest_;
  std::optional<Hello> machine_;
  std::map<std::string, Built> built_;
};

}  // namespace perfgate
