#pragma once

#include <filesystem>
#include <string>

#include "model/baseline.h"
#include "model/project.h"

namespace perfgate {

Baseline read_baseline(const std::filesystem::path& path);
void write_baseline(const std::filesystem::path& path, const Baseline& baseline);

/// The defaults, if the folder has no perfgate.json.
Project read_project(const std::filesystem::path& folder);

}  // namespace perfgate
