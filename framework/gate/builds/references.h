#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gate/case_runner.h"
#include "model/baseline.h"
#include "store/build_copy.h"

namespace perfgate {

/// A build that can run in turn with a case.
struct ReferenceBuild {
  std::string name;  ///< For the reader of a result.
  std::filesystem::path binary;
  std::string library_path{};  ///< As in a TestRef.
  std::string commit{};        ///< If it was built from git.
  /// Throws an Error unless a process of it, which has run the step, ran the code that it should.
  std::function<void(const Hello& its, const LoadedCode& loaded, const LoadedCode& candidate)>
      verify = [](auto&&... /*anything*/) {};
};

/// Throws an Error that says why there is none.
using BuildSource = std::function<ReferenceBuild(const CaseRunner&, const StoredBaseline&)>;

/// The case's own binary, for where nothing has changed since its baseline.
ReferenceBuild same_build(const CaseRunner& runner);

/// Finds the builds behind baselines, and keeps those of new ones.
class ReferenceBuilds {
 public:
  /// The `fallbacks` are asked in turn for what the cache lacks.
  explicit ReferenceBuilds(const Settings& settings, std::vector<BuildSource> fallbacks = {})
      : cache_(settings.cache_folder, settings.cache_bytes),
        limit_bytes_(settings.cache_bytes),
        fallbacks_(std::move(fallbacks)) {}

  /// In the order in which to try them.
  std::vector<BuildSource> sources();

  /// What a baseline calls the build that has loaded `code`. Empty if it was started by a script,
  /// which a copy would lack.
  std::string name_of(const CaseRunner& runner, const LoadedCode& code);
  /// Keeps that build. Throws an Error that says why it cannot.
  void keep(const CaseRunner& runner, const LoadedCode& code);
  /// The same, to stand for a baseline that it has passed, unless one is here for that already.
  void adopt(const CaseRunner& runner, const LoadedCode& code, const StoredBaseline& baseline);

 private:
  ReferenceBuild find(const CaseRunner& runner, const StoredBaseline& baseline);
  KeptBuildPtr open(const std::string& name);

  BuildCache cache_;
  std::int64_t limit_bytes_;
  std::vector<BuildSource> fallbacks_;
  FileHashes hashes_;
  std::map<std::string, KeptBuildPtr> open_;
};

}  // namespace perfgate
