#include "gate/builds/commits.h"

#include <random>

#include "gate/builds/checkout.h"
#include "gate/python.h"
#include "io/json_reader.h"
#include "io/text.h"
#include "process/janitor.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// Deletes what only a compiler needs, and lists the code that is left.
BuildManifest take_stock(const fs::path& checkout, const JobSettings& project) {
  BuildManifest manifest;
  std::vector<fs::path> spent;
  for (const fs::directory_entry& file : fs::recursive_directory_iterator(checkout)) {
    const std::string name = file.path().filename();
    if (file.is_symlink() || !file.is_regular_file()) {
      continue;
    }
    if (name.ends_with(".o") || name.ends_with(".a") || name.ends_with(".gch")) {
      spent.push_back(file);
    } else if (name.ends_with(".so") || name.find(".so.") != std::string::npos) {
      manifest.hashes[file.path().lexically_relative(checkout)] = hash_file(file);
    }
  }
  for (const fs::path& file : spent) {
    fs::remove(file);
  }
  for (const std::string& binary : project.all_binaries()) {
    if (fs::is_regular_file(checkout / binary)) {
      manifest.hashes[binary] = hash_file(checkout / binary);
    }
  }
  return manifest;
}

}  // namespace

JobSettings read_job_settings(const std::string& commit) {
  const std::string source =
      (commit.empty() ? git({"rev-parse", "--show-cdup"}) : commit + ":") + kJobSettingsFile;
  JobSettings settings = parse_job_settings(
      git({"config", commit.empty() ? "--file" : "--blob", source, "--no-includes", "--null",
           "--list"},
          source + ": is missing or cannot be read; perfgate's docs/pipelines.md describes it"),
      source);
  if (commit.empty()) {  // A pull request could not mend the base's file if that were refused.
    require_whole_commands(read_file(working_tree() / kJobSettingsFile, kMaxJsonBytes), source);
  }
  return settings;
}

JobSettings settings_for(const std::string& commit) {
  return commit_has(commit, kJobSettingsFile) ? read_job_settings(commit) : read_job_settings();
}

bool commit_has(const std::string& commit, const std::string& path) {
  return !git({"--literal-pathspecs", "ls-tree", "--full-tree", commit, "--", path}).empty();
}

void export_folder(const std::string& commit, const std::string& path, const fs::path& folder) {
  fs::create_directories(folder);
  if (commit_has(commit, path)) {
    const std::string index = "GIT_INDEX_FILE=" + folder.string() + ".index";
    const std::string failure = fmt::format("{} cannot be read at {}", path, commit);
    const std::string top = git({"rev-parse", "--show-toplevel"});
    git({"read-tree", commit + ":" + path}, failure, {index});
    git({"-C", top, "checkout-index", "--all", "--prefix=" + (folder / "").string()}, failure,
        {index});
  }
}

void run_build(const Settings& settings, const JobSettings& project, const std::string& device,
               const fs::path& checkout, const std::string& name) {
  std::vector<std::string> variables;
  if (!checkout.empty()) {
    variables = variables_in(checkout, project.all_binaries());
    if (project.has_python()) {
      make_own_environment(settings, checkout, variables);
    }
  }
  // The device is named, since the machine that builds may not have it.
  variables.push_back("PERFGATE_DEVICE=" + device);
  // A process group would cut the build off from the terminal, and would miss the compilers, to
  // which Ninja gives groups of their own. So whatever has inherited this mark ends with the job.
  const std::string mark = fmt::format("BUILD_FOR_PERFGATE_{}=1", std::random_device()());
  variables.push_back(mark);
  Janitor janitor(R"(for try in 1 2 3 4 5; do
    left=$(grep -lsxzF "$0" /proc/[0-9]*/environ | cut -d/ -f3)
    [ -z "$left" ] || kill -KILL $left 2>/dev/null
  done)",
                  mark);
  Supervisor shell({.command = {"bash", "-e", "-o", "pipefail", "-c", project.build},
                    .output = Program::Output::kShown,
                    .variables = variables,
                    .withheld = {"PERFGATE_"},
                    .folder = checkout});
  const int status = shell.wait();
  janitor.dismiss();  // A compiler cache's server may rightly stay.
  if (status != 0) {
    throw Error(name + " failed; the log says why");
  }
}

KeptBuildPtr build_commit(const Launcher& launcher, const std::string& commit,
                          const JobSettings& project, const Hello& today) {
  const Settings& settings = launcher.settings();
  const BuildCache cache(writable_cache_folder(settings), settings.cache_bytes);
  const auto build = [&](const fs::path& checkout) {
    launcher.say("Building " + commit);
    const Janitor janitor(R"([ ! -e "$0/.git" ] || git worktree remove --force "$0")", checkout);
    git({"worktree", "add", "--quiet", "--force", "--detach", checkout, commit});
    run_build(settings, project,
              settings.device == "auto" ? today.environment.device : settings.device, checkout,
              "the build of " + commit);
    // From here on, the repository knows nothing of it.
    const fs::path notes = git({"-C", checkout, "rev-parse", "--absolute-git-dir"});
    fs::remove(checkout / ".git");
    if (notes.parent_path().filename() == "worktrees") {
      fs::remove_all(notes);
    }
    BuildManifest manifest = take_stock(checkout, project);
    make_runnable(checkout);
    return manifest;
  };
  // It may have come from another runner, without the LibTorch that it was built against.
  const auto starts = [&](const KeptBuild& kept) {
    const std::vector<std::string> binaries = project.all_binaries();
    make_runnable(kept.files);
    return binaries.empty() || !launcher.list(kept.files / binaries.front()).tests.empty();
  };
  // A build holds its own path, and may suit only this kind of machine. One from release 0.2.0,
  // which lacks the first word, may be of the working tree's sources.
  std::vector<std::string> key{
      "in its checkout",  commit, project.build, cache.folder(), environment_key(today.environment),
      today.code.libtorch};
  if (project.has_python()) {
    key.push_back(find_python(settings));  // Its packages show through the checkout's own.
  }
  return cache.obtain(stable_hash(join(key, "\n")), build, starts);
}

}  // namespace perfgate
