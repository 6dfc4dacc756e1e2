#pragma once

#include <string>

#include "gate/compare.h"

namespace perfgate {

/// compare(), where the base and `accepted_since` may each be a git ref if they are no path.
std::vector<CaseResult> compare_by_name(Launcher& launcher, const std::string& base,
                                        const std::filesystem::path& candidate,
                                        const std::string& accepted_since);

}  // namespace perfgate
