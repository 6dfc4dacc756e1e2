#include "gate/suite.h"

#include <unistd.h>

#include <iostream>

#include "gate/git.h"
#include "io/text.h"
#include "report/results_output.h"
#include "report/text_report.h"

namespace perfgate {

Suite select_tests(const Launcher& launcher, const std::vector<std::filesystem::path>& binaries) {
  Suite suite;
  for (const auto& binary : binaries) {
    if (!suite.binaries.contains(binary)) {
      const Hello& hello = suite.binaries[binary] = launcher.list(binary);
      for (const std::string& test : hello.selected) {
        suite.tests.push_back({binary, test});
      }
    }
  }
  if (suite.tests.empty()) {
    throw Error("no test matches the filter \"" + one_line(launcher.settings().filter) + "\"");
  }
  if (const auto& shard = launcher.settings().shard) {
    std::erase_if(suite.tests, [&](const TestRef& test) { return !shard->holds(test.name); });
  }
  return suite;
}

std::set<std::string> list_tests_of(const Settings& settings,
                                    const std::vector<std::string>& binaries) {
  std::set<std::string> tests;
  for (const std::string& binary : binaries) {
    std::ranges::copy(Worker({binary, settings.filter}, settings).greet().selected,
                      std::inserter(tests, tests.end()));
  }
  return tests;
}

std::vector<CaseResult> run_tests(
    Launcher& launcher, const std::vector<TestRef>& tests,
    const std::function<std::vector<CaseResult>(const TestRef&)>& run) {
  std::vector<CaseResult> results;
  Progress& progress = launcher.progress() = Progress(std::vector<double>(tests.size(), 1));
  for (const TestRef& test : tests) {
    progress.begin(test.name);
    std::vector<CaseResult> found = run(test);
    progress.end(/*measured=*/true);
    for (CaseResult& result : found) {
      launcher.announce(result, /*more_follow=*/&test != &tests.back());
      results.push_back(std::move(result));
    }
  }
  progress = Progress({1});
  return results;
}

void say_on_terminal(const std::string& line) {
  // A terminal may have a line of progress to make way.
  std::cerr << (is_terminal(STDERR_FILENO) ? "\r\033[K" : "") << one_line(line) << '\n';
}

Results run_measuring(const Settings& settings, const std::string& command_line,
                      const Measuring& measure, bool may_be_empty) {
  Results results{.run = begin_run(command_line, settings.shard, find_checkout())};
  if (!settings.json.empty()) {
    require_replaceable(settings.json);
    RunContext unfinished = results.run;
    unfinished.unfinished = true;
    write_results(settings.json, {}, unfinished);  // Fails early, and leaves nothing stale.
  }
  Launcher launcher(settings, say_on_terminal);
  results.cases = measure(launcher);
  launcher.progress().clear();
  if (results.run.commit.empty()) {
    const Checkout checkout = find_checkout(launcher.first_baselines());
    results.run.commit = checkout.commit;
    results.run.dirty = checkout.dirty;
  }
  if (results.cases.empty() && settings.shard) {
    launcher.say("Shard " + to_text(*settings.shard) + " has no case to run");
  } else if (results.cases.empty() && !may_be_empty) {
    throw Error("none of the selected tests has a perf case");
  }
  if (!settings.json.empty()) {
    write_results(settings.json, results.cases, results.run);
  }
  print_summary(results.cases);
  return results;
}

std::filesystem::path baseline_folder(const Settings& settings, const Hello& hello) {
  return settings.baselines.empty() ? std::filesystem::path(hello.baselines) : settings.baselines;
}

const Store& Stores::open(const Hello& hello) {
  const std::filesystem::path folder = baseline_folder(*settings_, hello);
  if (folder.empty()) {
    throw Error(
        "no baseline folder: give --baselines or PERFGATE_BASELINES, or build the binary "
        "with perfgate_add_tests");
  }
  return stores_
      .try_emplace({folder, environment_key(hello.environment)}, folder, hello.environment)
      .first->second;
}

}  // namespace perfgate
