#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gate/measurer.h"
#include "model/baseline.h"
#include "store/build_copy.h"

namespace perfgate {

/// A build that can run in turn with a case.
struct ReferenceBuild {
  std::string name;  ///< For the reader of a result.
  std::filesystem::path binary;
  std::vector<std::string> variables{};  ///< As in a TestRef.
  std::string commit{};                  ///< If it was built from git.
  bool is_itself = false;  ///< It is the case's own binary, so a pair would measure only noise.
  Verify verify = [](auto&&... /*anything*/) {};
};

/// Throws an Error that says why there is none. The build may refer to the runner.
using BuildSource = std::function<ReferenceBuild(const CaseRunner&, const StoredBaseline&)>;

/// The case's own binary, for where nothing has changed since a baseline with those inputs.
ReferenceBuild same_build(const CaseRunner& runner, const std::optional<Inputs>& inputs = {});

/// What a baseline calls the build that has loaded `code`. Empty if it was started by a script,
/// which a copy would lack.
std::string name_of(const CaseRunner& runner, const LoadedCode& code);

/// Finds the builds behind baselines, and keeps those of new ones.
class ReferenceBuilds {
 public:
  /// The `fallbacks` are asked in turn for what the cache lacks. With none, that is built from the
  /// commit that recorded it. `settings` must outlive it.
  explicit ReferenceBuilds(const Settings& settings, std::vector<BuildSource> fallbacks = {});

  /// In the order in which to try them.
  std::vector<BuildSource> sources();

  /// Keeps the code and the files of a case's first process, and gives their name in the cache.
  /// Throws an Error that says why it cannot.
  std::string keep(const CaseRunner& runner, const Counts& counts);
  /// The same, to stand for a baseline that it has passed. One that is here for that already stays,
  /// unless the case `lacked_build` and reads other files now.
  void adopt(const CaseRunner& runner, const Counts& counts, const StoredBaseline& baseline,
             bool lacked_build);

 private:
  ReferenceBuild find(const CaseRunner& runner, const StoredBaseline& baseline);
  /// Null unless its code is there too.
  KeptBuildPtr open(const std::string& name);
  KeptBuildPtr obtain(const std::string& name, const BuildCache::Fill& fill);

  BuildCache cache_;
  std::int64_t limit_bytes_;
  std::vector<BuildSource> fallbacks_;
  BuildSource from_git_;
  std::map<std::string, KeptBuildPtr> open_;
};

}  // namespace perfgate
