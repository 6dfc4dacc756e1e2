#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/files.h"
#include "io/rule.h"
#include "model/inputs.h"

namespace perfgate {

/// What is known of one kept build.
struct BuildManifest {
  static constexpr std::int64_t kSchemaVersion = 2;

  std::int64_t schema_version = kSchemaVersion;
  std::int64_t bytes = 0;
  /// The hash of each file that must not change, by its path among the build's files.
  std::map<std::string, std::string> hashes{};
  /// For a copied build: its program, the hashes of what was copied, and where its other libraries
  /// were.
  std::string program{};
  std::map<std::string, std::string> originals{};
  std::vector<std::string> library_folders{};
  /// For a case's inputs: the name of the copied build that read them, and where it did so.
  std::string code{};
  std::vector<ReadFile> inputs{};
  std::string project{};
  std::string working_folder{};

  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field("bytes", self.bytes, Rule::kNonNegative);
    field("hashes", self.hashes);
    field.sparse("program", self.program);
    field.sparse("originals", self.originals);
    field.sparse("library_folders", self.library_folders);
    field.sparse("code", self.code);
    field.sparse("inputs", self.inputs);
    field.sparse("project", self.project);
    field.sparse("working_folder", self.working_folder);
  }
};

/// No job removes or replaces it while this lives.
struct KeptBuild {
  std::filesystem::path files;
  BuildManifest manifest;
  Descriptor lock;
};
using KeptBuildPtr = std::shared_ptr<const KeptBuild>;

/// Builds that are kept outside git, for any number of jobs at once. Each name is a stable_hash().
///
///   <folder>/builds/<name>/build.json    written last, so a build without it is unfinished
///   <folder>/builds/<name>/files/
///   <folder>/builds/<alias>              a link to a name
class BuildCache {
 public:
  using Fill = std::function<BuildManifest(const std::filesystem::path& files)>;

  /// An empty `folder` holds nothing, and takes nothing.
  BuildCache(const std::filesystem::path& folder, std::int64_t limit_bytes);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// Null if there is none. Throws an Error if it is damaged.
  [[nodiscard]] KeptBuildPtr find(const std::string& name) const;
  /// Calls `fill` to make the build, unless a whole one is there that `is_usable` accepts. Those
  /// that were used longest ago make room for it, and one over the limit goes when it is let go.
  [[nodiscard]] KeptBuildPtr obtain(
      const std::string& name, const Fill& fill,
      const std::function<bool(const KeptBuild&)>& is_usable = {}) const;
  /// Unless a job is using it.
  void discard(const std::string& name) const;
  void link(const std::string& alias, const std::string& name) const;

 private:
  void trim() const noexcept;

  std::filesystem::path folder_;
  std::int64_t limit_bytes_;
};

}  // namespace perfgate
