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

/// For ctest, which starts one process a test: gives one test of `run` these cases, in place of any
/// that it had. A file from any other run is replaced. Safe against other processes doing the same.
void add_results(const std::filesystem::path& path, RunContext run, const std::string& binary,
                 const std::string& test, const std::vector<CaseResult>& cases);

/// Makes the file whole, if it is of the ctest run that began at `started`.
void finish_results(const std::filesystem::path& path, const std::string& started);

/// For a test binary that is run directly, and cannot tell where a run begins: replaces what the
/// file holds about the tests of `cases`, and keeps the rest. As safe as add_results().
void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                   const Checkout& checkout = {});

}  // namespace perfgate
