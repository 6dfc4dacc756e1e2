#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "model/baseline.h"
#include "model/project.h"
#include "model/result.h"
#include "store/reasons.h"

namespace perfgate {

/// The committed baselines of one commit.
struct Snapshot {
  /// One case's baselines, by environment key. Each key is a class of runner.
  using Classes = std::map<std::string, Baseline>;

  Project project;
  std::map<std::string, Classes> cases;  ///< By file name.
  std::vector<Reason> reasons;
  std::set<std::string> keys;
  std::set<std::string> unreadable;  ///< File names.

  /// Empty, or null, if there is no such baseline.
  [[nodiscard]] const Classes& classes_of(const std::string& file) const;
  [[nodiscard]] const Baseline* find(const std::string& file, const std::string& key) const;
};

/// A missing folder is empty. Throws an Error for a file that cannot be read.
Snapshot read_snapshot(const std::filesystem::path& folder);
/// The folder must exist. An unreadable baseline is only noted, so that a branch can repair it.
Snapshot read_base_snapshot(const std::filesystem::path& folder);

inline constexpr const char* kPatchPlaceholder = "TODO: why this is acceptable";
/// Whether it is still the text of a suggested command, or of a pipeline's patch.
bool is_placeholder(const std::string& reason);
/// Whether it is neither that nor blank.
bool is_real_reason(const std::string& reason);
/// Whether someone gave this baseline a reason that the base has nowhere for the same case.
bool has_new_reason(const Snapshot& base, const Baseline& baseline);

}  // namespace perfgate
