#pragma once

// How a file of pytest tests stands in for a test binary. The pip package has the other half.

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "gate/settings.h"
#include "process/supervisor.h"

namespace perfgate {

/// Turns a command that starts with such a file into that of its worker. The first call for an
/// interpreter may have it build its adapter.
void run_with_python(const Settings& settings, Program& program);

/// "NAME=value", which has a worker import from each second folder what today's would from the
/// first.
std::string spell_moves(
    const std::vector<std::pair<std::filesystem::path, std::filesystem::path>>& moves);

/// Gives a commit's checkout a virtual environment that sees today's packages, so that what its
/// build installs neither replaces today's nor is lost. `variables` then make that the active one.
void make_own_environment(const Settings& settings, const std::filesystem::path& checkout,
                          std::vector<std::string>& variables);

/// The whole path of the one in the settings.
std::string find_python(const Settings& settings);

}  // namespace perfgate
