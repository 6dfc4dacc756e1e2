#pragma once

// The files that a case reads, as its first process has seen them.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "gate/case_runner.h"
#include "store/input_files.h"

namespace perfgate {

/// The top of the checkout or the project that the case is of.
std::filesystem::path project_of(const CaseRunner& runner);
std::vector<ReadFile> inputs_of(const Counts& counts);

/// Throws an Error that names the `changed` files, if there are any: a pair says nothing about a
/// change in a file that both of its sides read.
void require_unchanged(const CaseRunner& runner, const std::vector<ReadFile>& changed);

/// The same unless a process has read the `known` files, and no others.
void require_inputs(const CaseRunner& runner, const Inputs& known, const Counts& counts);

/// If the case has regressed, leads its causes with the files that are not as `before`.
void name_changed_files(const CaseRunner& runner, const std::optional<Inputs>& before,
                        const Counts& now, CaseResult& result);

}  // namespace perfgate
