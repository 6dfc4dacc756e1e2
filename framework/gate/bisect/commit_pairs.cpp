#include "gate/bisect/commit_pairs.h"

#include "gate/suite.h"
#include "io/text.h"
#include "measure/host.h"

namespace perfgate {

const CommitPairs::Built& CommitPairs::build(const std::string& commit, const Hello& machine) {
  if (!built_.contains(commit)) {
    const JobSettings project = settings_for(commit);
    if (project.all_binaries().empty()) {
      throw Error(fmt::format("{} names no binary at {}", kJobSettingsFile, commit));
    }
    KeptBuildPtr kept =
        build_commit(Launcher(settings_, say_on_terminal), commit, project, machine);
    built_[commit] = {std::move(kept), project.all_binaries()};
  }
  return built_.at(commit);
}

const Hello& CommitPairs::machine() {
  if (!machine_) {
    Hello guess;
    guess.environment.device = std::filesystem::exists("/dev/nvidiactl") ? "cuda" : "cpu";
    guess.code.libtorch = describe_cpu() + settings_.device;
    const Built& newest = build(newest_, guess);
    machine_ =
        Launcher(settings_, say_on_terminal).list(newest.kept->files / newest.binaries.front());
  }
  return *machine_;
}

std::vector<CaseResult> CommitPairs::compare(const std::string& base, const std::string& commit,
                                             const Settings& settings,
                                             const CompareOptions& options,
                                             const std::string& only_binary) {
  const Built& earlier = build(base, machine());
  const Built& later = build(commit, machine());
  Launcher launcher(settings, say_on_terminal);
  std::vector<CaseResult> results;
  for (const std::filesystem::path binary : later.binaries) {
    const std::string counterpart = find_namesake(earlier.binaries, binary);
    if (!counterpart.empty() &&
        (only_binary.empty() ? !launcher.list(later.kept->files / binary).selected.empty()
                             : binary.filename() == only_binary)) {
      std::ranges::move(perfgate::compare(launcher, earlier.kept->files / counterpart,
                                          later.kept->files / binary, options),
                        std::back_inserter(results));
    }
  }
  if (results.empty()) {
    throw Error(fmt::format(
        "no perf case matches the filter \"{}\" in the binaries that {} names at both {} and {}",
        one_line(settings.filter), kJobSettingsFile, base, commit));
  }
  return results;
}

}  // namespace perfgate
