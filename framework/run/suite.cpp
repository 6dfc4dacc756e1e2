#include "run/suite.h"

#include "io/text.h"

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
  return suite;
}

std::vector<CaseResult> run_tests(
    const Launcher& launcher, const std::vector<TestRef>& tests,
    const std::function<std::vector<CaseResult>(const TestRef&)>& run) {
  std::vector<CaseResult> results;
  for (std::size_t index = 0; index < tests.size(); ++index) {
    for (CaseResult& result : run(tests[index])) {
      launcher.say(cat("[", index + 1, "/", tests.size(), "] ", result.name, ": ",
                       to_text(result.verdict), " (", format_fixed(result.seconds, 1), " s)"));
      results.push_back(std::move(result));
    }
  }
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
