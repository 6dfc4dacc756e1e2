#pragma once

// Writes results. store/results_file.h reads them.

#include <filesystem>
#include <string>
#include <vector>

#include "store/results_file.h"

namespace perfgate {

StoredCase with_words(const CaseResult& result);
std::string format_results(const Results& results);

void write_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                   const RunContext& run = {});

/// For ctest, which starts one process a test: adds `cases` to the end of the file of `run`, or
/// replaces the file if it is from any other run. A repeated test replaces its earlier cases. Safe
/// against other processes doing the same. `pending` is removed: it was added so that a test which
/// is killed leaves a trace.
void add_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                 const RunContext& run, const std::optional<CaseResult>& pending = {});

/// Marks the file as whole, if it is of the ctest run that began at `started`.
void finish_results(const std::filesystem::path& path, const std::string& started);

/// For a test binary that is run directly, and cannot tell where a run begins: replaces what the
/// file holds about the tests of `cases`, and keeps the rest. As safe as add_results().
void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                   const Checkout& checkout = {});

}  // namespace perfgate
