#pragma once

#include <filesystem>
#include <vector>

#include "run/worker.h"
#include "verdict/result.h"

namespace perfgate {

/// Gates the cases of `candidate` against the same cases of `base`, both running now.
std::vector<CaseResult> compare(Launcher& launcher, const std::filesystem::path& base,
                                const std::filesystem::path& candidate);

}  // namespace perfgate
