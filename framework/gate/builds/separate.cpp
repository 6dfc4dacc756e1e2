#include "gate/builds/separate.h"

#include <algorithm>
#include <set>

#include "io/error.h"
#include "io/system.h"
#include "io/text.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

bool is_in_build_folder(const fs::path& library) {
  fs::path folder = fs::canonical(library).parent_path();
  std::error_code unreadable;
  while (folder.has_relative_path() && !fs::exists(folder / "CMakeCache.txt", unreadable)) {
    folder = folder.parent_path();
  }
  return folder.has_relative_path();
}

/// Others' libraries, such as one under /opt, are rightly the same for both.
bool is_the_projects(const fs::path& library, const fs::path& base, const fs::path& candidate) {
  const bool preloaded =
      environment_variable("LD_PRELOAD").find(library.filename().string()) != std::string::npos;
  const auto is_beside = [&](const fs::path& program) {
    const fs::path folder = program.parent_path();
    return fs::equivalent(library.parent_path(), folder) || lies_under(library, folder / "lib") ||
           lies_under(library, folder / "../lib");
  };
  return !preloaded && (is_in_build_folder(library) || is_beside(base) || is_beside(candidate) ||
                        fs::last_write_time(library) > fs::last_write_time(base));
}

}  // namespace

void require_separate_libraries(const LoadedCode& base, const LoadedCode& candidate) {
  std::error_code gone;
  if (fs::equivalent(base.program, candidate.program, gone)) {
    return;
  }
  std::set<fs::path> modules;
  for (const std::string& module : base.modules) {
    modules.insert(fs::weakly_canonical(module, gone));
  }
  for (const std::string& module : candidate.modules) {
    if (modules.contains(fs::weakly_canonical(module, gone))) {
      throw Error(
          fmt::format("both builds load {}, so a change in it cannot show. Have a `build` line of "
                      "ci/perfgate.ini make or install it, such as `pip install .`",
                      module));
    }
  }
  const std::vector<fs::path> of_base = base.own_libraries();
  for (const fs::path& library : candidate.own_libraries()) {
    const auto is_same = [&](const fs::path& other) {
      return fs::canonical(other) == fs::canonical(library);
    };
    if (std::ranges::any_of(of_base, is_same) &&
        is_the_projects(library, base.program, candidate.program)) {
      throw Error(fmt::format(
          "both builds load {}, so a change in it cannot show. Build the base in a folder of its "
          "own, or give `perfgate compare` a git ref for it",
          library.lexically_normal().string()));
    }
  }
}

}  // namespace perfgate
