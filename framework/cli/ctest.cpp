// The commands that perfgate_add_tests puts behind ctest.

#include <algorithm>
#include <iostream>

#include "cli/command_line.h"
#include "gate/check.h"
#include "gate/git.h"
#include "io/system.h"
#include "io/text.h"
#include "report/results_output.h"
#include "report/text_report.h"

namespace perfgate {
namespace {

constexpr int kExitSkipped = 77;
/// perfgate detects hangs itself. ctest's limit would also count the wait for a busy device.
constexpr int kCtestTimeoutSeconds = 7 * 24 * 3600;
/// Stands for a binary's tests where all are in other shards, so that this one still has results.
/// No real test's name lacks a dot.
constexpr const char* kNoTest = "none";

constexpr const char* kDirtyMark = "+";

/// As one word.
std::string describe_checkout(const Checkout& checkout) {
  return "@" + checkout.commit + (checkout.dirty ? kDirtyMark : "");
}

Checkout read_checkout(const std::string& word) {
  return {word.substr(1, word.find(kDirtyMark) - 1), word.ends_with(kDirtyMark)};
}

/// A CMake bracket argument, in which nothing is interpreted.
std::string bracket(const std::string& text) {
  std::string fence;
  while (fmt::format("{}]", text).find(fmt::format("]{}]", fence)) != std::string::npos) {
    fence += '=';
  }
  return fmt::format("[{}[{}]{}]", fence, text, fence);
}

/// By default at the top of the build folder, wherever in it the test runs.
std::filesystem::path results_file(const Settings& settings) {
  if (!settings.json.empty()) {
    return settings.json;
  }
  const std::filesystem::path here = std::filesystem::current_path();
  std::filesystem::path top = here;
  while (top.has_relative_path() && !std::filesystem::exists(top / "CMakeCache.txt")) {
    top = top.parent_path();
  }
  return (std::filesystem::exists(top / "CMakeCache.txt") ? top : here) / "perfgate-results.json";
}

/// CMake code that adds one ctest test for each test of the binary.
std::string list_for_ctest(const Launcher& launcher, const std::filesystem::path& binary,
                           const std::string& tier) {
  const Hello hello = launcher.list(binary);
  if (hello.tests.empty()) {
    throw Error(binary.string() + " has no tests");
  }
  if (hello.selected.empty()) {
    return "";
  }
  // ctest lists all binaries in one scope, so the first one's time names the run.
  // ctest adds a clean-up test to any selection that needs it, and runs it last.
  std::string code = fmt::format(
      "if(NOT DEFINED perfgate_started)\n  set(perfgate_started {})\n  set(perfgate_checkout {})\n"
      "  add_test(perfgate.finish {} ctest-finish ${{perfgate_started}})\n"
      "  set_tests_properties(perfgate.finish PROPERTIES FIXTURES_CLEANUP perfgate)\nendif()\n",
      utc_text(), describe_checkout(find_checkout(hello.baselines)),
      bracket(launcher.settings().program));
  const std::string& device = hello.environment.device;
  const auto add = [&](const std::string& name, const std::string& test) {
    // ctest gives a name's properties to every test of that name, so a second one gets another.
    code += fmt::format(
        "set(perfgate_name {})\nif(DEFINED perfgate_has_{})\n  string(APPEND perfgate_name "
        "{})\nendif()\nset(perfgate_has_{} TRUE)\n",
        bracket(name), stable_hash(name), bracket("@" + binary.filename().string()),
        stable_hash(name));
    code += fmt::format(
        "add_test(\"${{perfgate_name}}\" {} ctest-run {} {} ${{perfgate_started}} "
        "${{perfgate_checkout}})\n",
        bracket(launcher.settings().program), bracket(binary), bracket(test));
    code += fmt::format(
        "set_tests_properties(\"${{perfgate_name}}\" PROPERTIES LABELS {} SKIP_RETURN_CODE {} "
        "FIXTURES_REQUIRED perfgate TIMEOUT {}{})\n",
        bracket(fmt::format("{};{}", tier, device)), kExitSkipped, kCtestTimeoutSeconds,
        device == "cpu" ? " RUN_SERIAL TRUE" : " RESOURCE_GROUPS gpus:1");
  };
  std::vector<std::string> tests = hello.selected;
  const Shard shard = launcher.settings().shard.value_or(Shard{});
  std::erase_if(tests, [&](const std::string& test) { return !shard.holds(test); });
  for (const std::string& test : tests) {
    add(test, test);
  }
  if (tests.empty()) {
    add(binary.filename().string() + ".empty-shard", kNoTest);
  }
  return code;
}

/// Gates one test, adds it to the results of the ctest run that began at `started`, and gives an
/// exit code that ctest reads as a pass, a failure or a skip.
int run_for_ctest(Launcher& launcher, const TestRef& test, const std::string& started,
                  const Checkout& checkout, std::ostream& output) {
  const Settings& settings = launcher.settings();
  const std::filesystem::path file = results_file(settings);
  RunContext run = begin_run("ctest", settings.shard, checkout);
  run.started = started;
  run.unfinished = true;
  if (test.name == kNoTest) {
    add_results(file, {}, run);
    output << "All of this binary's tests are in other shards\n";
    return kExitSkipped;
  }
  const CaseResult pending{
      .name = test.name,
      .verdict = Verdict::kError,
      .test = test.name,
      .binary = test.binary.filename(),
      .message = "the test did not finish: it failed early, timed out or was killed"};
  // This fails before the measuring, and drops an earlier run's cases.
  add_results(file, {pending}, run);
  Stores stores(settings);
  const std::vector<CaseResult> results = check_test(launcher, stores, test);
  for (const CaseResult& result : results) {
    output << describe_case(result);
  }
  if (results.empty()) {
    output << one_line(test.name) << " passed as an ordinary test: it has no perf case\n";
  }
  add_results(file, results, run, pending);
  const int code = exit_code(results);
  return code == kExitPassed && std::ranges::any_of(results, counts_as_skipped) ? kExitSkipped
                                                                                : code;
}

}  // namespace

void add_ctest_commands(CommandLine& line) {
  const auto words = std::make_shared<std::vector<std::string>>();
  const auto list = [&line, words] {
    std::cout << list_for_ctest(Launcher(line.settings(), say_on_terminal), words->at(0),
                                words->at(1));
    return kExitPassed;
  };
  const auto run = [&line, words] {
    Launcher launcher(line.settings(), say_on_terminal);
    return run_for_ctest(launcher, {words->at(0), words->at(1)}, words->at(2),
                         read_checkout(words->at(3)), std::cout);
  };
  const auto finish = [&line, words] {
    finish_results(results_file(line.settings()), words->at(0));
    return kExitPassed;
  };
  line.add("ctest-finish", "", finish)->group("")->add_option("WORDS", *words)->required();
  line.add("ctest-list", "", list)->group("")->add_option("WORDS", *words)->expected(2)->required();
  line.add("ctest-run", "", run)->group("")->add_option("WORDS", *words)->expected(4)->required();
}

}  // namespace perfgate
