#pragma once

// Tells which of the files that a test reads have changed.

#include <filesystem>
#include <string>
#include <vector>

#include "model/inputs.h"

namespace perfgate {

/// The repository that has a baseline folder, or else the folder above that. With none, the working
/// folder stands in.
std::filesystem::path find_project(const std::filesystem::path& baselines);
/// Its path from there, or nothing if it lies outside.
std::filesystem::path place_in(const std::filesystem::path& project,
                               const std::filesystem::path& file);

/// Leaves out any that has gone, or cannot be read. A small file may be a password, so its hash has
/// 16 bits: enough to see a change, and too few to confirm a guess.
std::vector<ReadFile> hash_inputs(const std::vector<std::string>& paths);

/// For a baseline.
Inputs describe_inputs(const std::vector<ReadFile>& files, const std::filesystem::path& project);
/// By content alone, however many there are.
Inputs list_contents(const std::vector<ReadFile>& files);

/// Whether there are fewer of `files` than `known` has.
bool lacks_some(const Inputs& known, const std::vector<ReadFile>& files);
/// Those of `files` that `known` does not have. One that has only moved is not among them.
std::vector<ReadFile> find_changed(const Inputs& known, const std::vector<ReadFile>& files,
                                   const std::filesystem::path& project);

}  // namespace perfgate
