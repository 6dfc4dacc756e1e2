#include "cli/commands.h"

#include <algorithm>
#include <iostream>

#include "cli/ctest.h"
#include "io/text.h"
#include "report/results_file.h"
#include "report/text_report.h"
#include "run/calibrate.h"
#include "run/check.h"
#include "run/compare.h"

namespace perfgate {
namespace {

std::vector<CaseResult> read_all(const std::vector<std::filesystem::path>& files) {
  std::vector<CaseResult> results;
  for (const auto& file : files) {
    std::ranges::move(read_results(file), std::back_inserter(results));
  }
  if (results.empty()) {
    throw Error("these results hold no case");
  }
  return results;
}

std::vector<CaseResult> measure(Launcher& launcher, const Invocation& invocation) {
  const auto& files = invocation.files;
  if (invocation.command == "record") {
    return record(launcher, files, invocation.record);
  }
  if (invocation.command == "compare") {
    return compare(launcher, files[0], files[1]);
  }
  return invocation.command == "calibrate" ? calibrate(launcher, files, invocation.runs)
                                           : check(launcher, files);
}

}  // namespace

int run_command(const Invocation& invocation) {
  Launcher launcher(invocation.settings,
                    [](const std::string& line) { std::cerr << one_line(line) << '\n'; });
  if (invocation.command == "ctest-list") {
    std::cout << list_for_ctest(launcher, invocation.files.front(), invocation.tier);
    return kExitPassed;
  }
  if (invocation.command == "ctest-run") {
    return run_for_ctest(launcher, {invocation.files.front(), invocation.test}, std::cout);
  }

  std::vector<CaseResult> results;
  if (invocation.command == "report") {
    results = read_all(invocation.files);
  } else {
    const std::filesystem::path& json = invocation.settings.json;
    if (!json.empty()) {
      write_results(json, {});  // Fails before the measuring, and leaves no stale results.
    }
    results = measure(launcher, invocation);
    if (results.empty() && !invocation.record.missing_only) {
      throw Error("none of the selected tests has a perf case");
    }
    if (!json.empty()) {
      write_results(json, results);
    }
  }
  if (std::ranges::any_of(results,
                          [](const CaseResult& one) { return one.calibration.has_value(); })) {
    std::cout << describe_calibration(results);
  } else if (!results.empty()) {
    std::cout << describe_run(results);
  }
  return exit_code(results);
}

}  // namespace perfgate
