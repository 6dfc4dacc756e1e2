#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gate/builds/references.h"
#include "model/result.h"

namespace perfgate {

struct RecordOptions {
  std::string reason;  ///< Accepts worse values, and is stored with them.
  bool prune = false;  ///< Deletes the baselines of cases that no longer exist.
  bool local = false;  ///< Writes to the ignored folder, even where the project commits baselines.
  bool missing_only = false;             ///< Does not measure a case that has a stored time here.
  bool overlap_starts = false;           ///< As in a Launcher.
  std::vector<BuildSource> fallbacks{};  ///< They give the reference builds that the cache lacks.
};

/// Each result compares the case with what was stored before, and says what was done about it. One
/// that is still `regressed` was refused.
std::vector<CaseResult> record(Launcher& launcher,
                               const std::vector<std::filesystem::path>& binaries,
                               const RecordOptions& options);

}  // namespace perfgate
