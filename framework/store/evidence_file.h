#pragma once

#include <filesystem>

#include "model/evidence.h"

namespace perfgate {

/// Where in `folder` the evidence of a case goes. Each binary and environment has a file of its
/// own. Throws an Error if that cannot be written, or holds anything but evidence.
std::filesystem::path place_for_evidence(const std::filesystem::path& folder, const CaseId& id,
                                         const std::filesystem::path& binary,
                                         const std::string& environment);

void write_evidence(const std::filesystem::path& path, const Evidence& evidence);
Evidence read_evidence(const std::filesystem::path& path);

}  // namespace perfgate
