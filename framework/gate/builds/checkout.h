#pragma once

// A commit's checkout stands in for the working tree, so that its build and its tests read that
// commit's files and not today's.

#include <filesystem>
#include <string>
#include <vector>

#include "process/supervisor.h"

namespace perfgate {

/// The top of the repository that this process runs in.
const std::filesystem::path& working_tree();

/// Marks a finished checkout, and gives it a link to each file or folder that the working tree has,
/// git does not track and the checkout lacks, such as a downloaded data set.
void make_runnable(const std::filesystem::path& checkout);

/// "NAME=value" for each of this process's variables that names a place in the working tree, with
/// the same place in the checkout. That must exist there, or be in the folder of one of `binaries`:
/// any other, such as an installed LibTorch, is rightly shared.
std::vector<std::string> variables_in(const std::filesystem::path& checkout,
                                      const std::vector<std::string>& binaries = {});

/// The runnable checkout that a file is in, or nothing.
std::filesystem::path checkout_of(const std::filesystem::path& file);

/// If its command is in a runnable checkout, has it run there, with those variables, in the folder
/// that matches this process's.
void move_into_checkout(Program& program);

}  // namespace perfgate
