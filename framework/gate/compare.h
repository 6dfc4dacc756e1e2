#pragma once

#include <filesystem>
#include <vector>

#include "gate/worker.h"
#include "model/result.h"

namespace perfgate {

struct CompareOptions {
  /// The base commit's baseline folder. What the candidate's baselines have accepted since then,
  /// with a reason, does not fail. Empty accepts nothing.
  std::filesystem::path accepted_since{};
  /// The commits that the base and that folder came from, if they did. A `reproduce` line names
  /// these, which last.
  std::string base_commit{};
  std::string accepted_commit{};
  std::string only_case{};  ///< If set, the selected tests' other cases are skipped.
  bool names_functions = true;
};

/// Gates the cases of `candidate` against the same cases of `base`, both running now. If there
/// are cases but none is in both, the last result is an error that says so.
std::vector<CaseResult> compare(Launcher& launcher, const std::filesystem::path& base,
                                const std::filesystem::path& candidate,
                                const CompareOptions& options = {});

}  // namespace perfgate
