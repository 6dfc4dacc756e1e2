#pragma once

// The files that a case read when it was recorded, kept beside its build. Each copy lies at its old
// path below one folder, and so does the program, which thus finds what lay beside it.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "store/build_cache.h"

namespace perfgate {

/// Fills a folder of a BuildCache, for the kept `code` of `program`. The smallest files are copied
/// first, while they fit `limit_bytes`, and only their owner can read them.
BuildManifest copy_inputs(const KeptBuild& code, const std::filesystem::path& program,
                          const std::vector<ReadFile>& files, const std::filesystem::path& project,
                          std::int64_t limit_bytes, const std::filesystem::path& folder);

/// The copy for each path by which the program may ask for an input, and now get another file or
/// none. Since it was kept, the project may have moved, and it may run in another folder.
std::map<std::string, std::string> list_swaps(const KeptBuild& kept,
                                              const std::filesystem::path& project);

}  // namespace perfgate
