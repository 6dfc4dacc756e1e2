#include "gate/builds/compare_commit.h"

#include "gate/builds/commits.h"
#include "io/text.h"
#include "process/janitor.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// The binary of that name in the commit's settings, or else the one in the same place.
fs::path counterpart_of(const fs::path& binary, const JobSettings& project) {
  if (std::string listed = find_namesake(project.all_binaries(), binary); !listed.empty()) {
    return listed;
  }
  fs::path place = fs::relative(binary, git({"rev-parse", "--show-toplevel"}));
  if (place.empty() || *place.begin() == "..") {
    throw Error(
        fmt::format("{} names no binary called {}", kJobSettingsFile, binary.filename().string()));
  }
  return place;
}

}  // namespace

std::vector<CaseResult> compare_by_name(Launcher& launcher, const std::string& base,
                                        const fs::path& candidate,
                                        const std::string& accepted_since) {
  CompareOptions options{.accepted_since = accepted_since};
  std::optional<ScratchFolder> scratch;
  if (!accepted_since.empty() && !fs::is_directory(accepted_since)) {
    options.accepted_commit = find_commit(
        accepted_since, accepted_since +
                            ": no such folder or git ref; if the base has no baselines, give an "
                            "empty folder");
    options.accepted_since = scratch.emplace().path() / "baselines";
    export_folder(options.accepted_commit, settings_for(options.accepted_commit).baselines,
                  options.accepted_since);
  }
  if (fs::exists(base) && !fs::is_directory(base)) {
    return compare(launcher, base, candidate, options);
  }
  options.base_commit = find_commit(base, base + ": cannot run: no such binary or git ref");
  const JobSettings project = settings_for(options.base_commit);
  const fs::path binary = counterpart_of(candidate, project);
  const KeptBuildPtr built =
      build_commit(launcher, options.base_commit, project, launcher.list(candidate));
  return compare(launcher, built->files / binary, candidate, options);
}

}  // namespace perfgate
