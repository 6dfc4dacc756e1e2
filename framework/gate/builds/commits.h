#pragma once

// The project's commits, and builds of them. All of it runs inside the project's git repository.

#include <filesystem>
#include <string>
#include <vector>

#include "gate/git.h"
#include "gate/jobs/policy.h"
#include "gate/worker.h"
#include "store/build_cache.h"

namespace perfgate {

bool commit_has(const std::string& commit, const std::string& path);
/// Makes `folder` a copy of that of the commit, or else empty.
void export_folder(const std::string& commit, const std::string& path,
                   const std::filesystem::path& folder);

/// The ci/perfgate.ini of the working tree, or else that of a commit.
JobSettings read_job_settings(const std::string& commit = "");
/// A commit from before there was a ci/perfgate.ini is built as the working tree says.
JobSettings settings_for(const std::string& commit);

/// In a commit's checkout, or with an empty one, in the working folder. `name` stands for it in an
/// error.
void run_build(const Settings& settings, const JobSettings& project, const std::string& device,
               const std::filesystem::path& checkout, const std::string& name);

/// A checkout of the commit in the cache, built there by `project`'s commands, and so with whatever
/// LibTorch that commit asks for. `today` is a binary that it will be compared with.
KeptBuildPtr build_commit(const Launcher& launcher, const std::string& commit,
                          const JobSettings& project, const Hello& today);

}  // namespace perfgate
