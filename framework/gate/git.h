#pragma once

// Runs git, in the repository of the working folder unless it has been told of another.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/run_context.h"

namespace perfgate {

/// Gives git's output without its last line end. If it fails, throws an Error of `if_failed`.
std::string git(std::vector<std::string> arguments, const std::string& if_failed = "git failed",
                std::vector<std::string> variables = {});
/// For where failing is an answer, so that git's own complaint is not shown.
std::optional<std::string> ask_git(std::vector<std::string> arguments);

/// From now on git runs in `top`, since a build folder may lie outside its repository.
void use_repository(const std::filesystem::path& top);
/// Throws an Error outside one.
void require_repository();
/// The full name of a commit. If there is none, throws an Error of `if_none`.
std::string find_commit(const std::string& name, const std::string& if_none);
/// Empty if this clone lacks the commit.
std::string subject_of(const std::string& commit);
/// That of the working folder, or else that of a binary's `baselines`: a build may be outside the
/// repository.
Checkout find_checkout(const std::filesystem::path& baselines = {});

}  // namespace perfgate
