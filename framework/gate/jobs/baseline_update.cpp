#include <iostream>

#include "gate/jobs/scratch.h"
#include "gate/record.h"
#include "report/results_output.h"
#include "report/review/review.h"

namespace perfgate {
namespace {

/// Holds the keys of the runner that made a recording. It is written last, so the recording is
/// whole.
constexpr const char* kClassFile = "runner-class";

std::vector<std::filesystem::path> binaries_of(const std::string& tier,
                                               const JobSettings& project) {
  if (tier != "pre-merge" && tier != "nightly" && tier != "all") {
    throw Error("--tier must be pre-merge, nightly or all");
  }
  std::vector<std::filesystem::path> binaries;
  if (tier != "nightly") {
    binaries.insert(binaries.end(), project.pre_merge.begin(), project.pre_merge.end());
  }
  if (tier != "pre-merge") {
    binaries.insert(binaries.end(), project.nightly.begin(), project.nightly.end());
  }
  if (binaries.empty()) {
    throw Error(fmt::format("{} names no binary in that tier", kJobSettingsFile));
  }
  return binaries;
}

void update(Job& job) {
  const JobOptions& options = job.options;
  job.require_device();
  const auto binaries = binaries_of(options.tier.empty() ? "pre-merge" : options.tier, job.project);
  if (!options.reason.empty() && options.reason.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw Error("--reason: it is empty");
  }
  job.build();
  const std::set<std::string> keys = job.list_keys(job.open_device(binaries.front()), binaries);
  const Project project = read_project(job.project.baselines);
  for (const std::string& key : keys) {
    if (!project.commits(key)) {
      throw Error(fmt::format(
          "the environments in {}/perfgate.json do not include this class of runner, {}",
          job.project.baselines, key));
    }
  }
  const std::string key = join(keys, " ");
  const Scratch scratch(job);
  Settings settings = job.settings;
  settings.baselines = scratch.baselines();
  settings.filter = options.filter.empty() ? "*" : options.filter;
  const Results results = job.measure(settings, binaries.front(), [&](Launcher& launcher) {
    return record(launcher, binaries, {.reason = options.reason, .prune = true});
  });
  write_results(job.out / "results.json", results.cases, results.run);
  say_on_terminal(scratch.write_patch(keys)
                      ? "To store the recording, run: git apply " +
                            shell_quote((job.out / "baselines.patch").string())
                      : fmt::format("No baseline of {} changed", key));
  write_file_atomically(job.out / kClassFile, key + "\n");
}

void propose(Job& job) {
  const auto markers = find_files(job.options.inputs, kClassFile);
  if (markers.empty()) {
    throw Error(fmt::format("no runner has recorded: {} has no output of update-baselines",
                            job.options.inputs));
  }
  const std::filesystem::path before = job.work / "before";
  job.copy_baselines(before);
  const Scratch scratch(job);
  Branch branch{.base = read_base_snapshot(before)};
  std::set<std::string> recorded;
  std::vector<std::string> lines;
  for (const std::filesystem::path& marker : markers) {
    std::string key = read_file(marker, 1024);
    key.erase(key.find_last_not_of("\r\n") + 1);
    const std::size_t earlier = recorded.size();
    for (const std::string_view one : split(key, ' ')) {
      recorded.emplace(one);
    }
    if (recorded.size() == earlier) {
      lines.push_back(code_span(key) + " was recorded twice, and the first recording is used.");
      continue;
    }
    if (const auto patch = marker.parent_path() / "baselines.patch";
        std::filesystem::exists(patch)) {
      scratch.apply(patch);
    }
    const std::vector<CaseResult> cases =
        gather_runs({read_input(marker.parent_path() / "results.json")}).back().cases;
    branch.results.insert(branch.results.end(), cases.begin(), cases.end());
    const int code = exit_code(cases);
    job.code = worst_exit_code(job.code, code);
    lines.push_back(
        code == kExitPassed
            ? code_span(key) + " is recorded."
            : fmt::format("**Stale in part**: {} {}; its log has them.", code_span(key),
                          code == kExitRegressed ? "refused worse values" : "had errors"));
  }
  for (const std::string& key : list_folder(before)) {
    if (std::filesystem::is_directory(before / key) && key != kReasonsFolder &&
        !recorded.contains(key)) {
      lines.push_back(fmt::format("**Left stale**: no runner recorded {}.", code_span(key)));
    }
  }
  branch.head = read_snapshot(scratch.baselines());
  const Review found = review(branch);
  job.code = worst_exit_code(job.code, found.exit_code());
  write_file_atomically(job.out / "review.md", found.markdown);
  scratch.write_patch();
  // It must fit in a pull request's description.
  const std::string summary =
      fmt::format("# Baseline update\n\nRecorded on {}.\n\n- {}\n\n{}", git({"rev-parse", "HEAD"}),
                  join(lines, "\n- "), cut_to_fit(found.markdown, 50'000, "review.md"));
  job.summarise(summary);
  std::cout << summary;
}

}  // namespace

int run_update_baselines(const JobOptions& options) {
  return Job::run(options, {"summary.md", kClassFile, "results.json", "baselines.patch"}, update);
}

int run_propose_baselines(const JobOptions& options) {
  if (std::filesystem::exists(std::filesystem::path(options.output_folder()) / kClassFile)) {
    throw Error("--out holds a recording; give another");
  }
  return Job::run(options, {"summary.md", "review.md", "baselines.patch"}, propose);
}

}  // namespace perfgate
