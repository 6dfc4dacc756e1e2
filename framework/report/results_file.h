#pragma once

#include <filesystem>
#include <vector>

#include "verdict/result.h"

namespace perfgate {

std::vector<CaseResult> read_results(const std::filesystem::path& path);
void write_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases);

/// For test runners, which start one process a test: replaces what the file holds about the tests
/// of `cases`, and keeps the rest. Safe against other processes doing the same.
void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases);

}  // namespace perfgate
