#pragma once

#include <filesystem>
#include <string>

#include "sources/traces/reader.h"

namespace perfgate::replay {

/// Reads a trace from a plain or gzipped file, or from a tar archive that is either: its only
/// trace, unless `member` names one. Throws an Error that does not name the file.
ExecutionTrace open_trace(const std::filesystem::path& path, const std::string& member = "");

}  // namespace perfgate::replay
