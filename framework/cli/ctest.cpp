// The commands behind ctest and pytest, which gate one test at a time.

#include <unistd.h>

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
constexpr const char* kNoTest = "(no test)";

constexpr const char* kDirtyMark = "+";

/// As one word.
std::string describe_checkout(const Checkout& checkout) {
  return "@" + checkout.commit + (checkout.dirty ? kDirtyMark : "");
}

Checkout read_checkout(const std::string& word) {
  return {word.substr(1, word.find(kDirtyMark) - 1), word.ends_with(kDirtyMark)};
}

/// ctest names its run by a word, and pytest's is its process. Another may get the same number.
std::string name_parent() {
  std::error_code hidden;
  const auto seen = std::filesystem::last_write_time(fmt::format("/proc/{}", getppid()), hidden);
  return fmt::format("{} {}", getppid(), seen.time_since_epoch().count());
}

/// A CMake bracket argument, in which nothing is interpreted.
std::string bracket(const std::string& text) {
  std::string fence;
  while (fmt::format("{}]", text).find(fmt::format("]{}]", fence)) != std::string::npos) {
    fence += '=';
  }
  return fmt::format("[{}[{}]{}]", fence, text, fence);
}

/// The words of a command. Its flags are what CMake was told, which the environment outranks.
struct Given {
  std::vector<std::string> words;
  std::string python;
  std::string baselines;

  /// As CMake code.
  [[nodiscard]] std::string flags() const {
    return python.empty() ? ""
                          : fmt::format(" {} {}", bracket("--python=" + python),
                                        bracket("--baselines=" + baselines));
  }
};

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
                           const std::string& tier, const std::string& flags) {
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
        "${{perfgate_checkout}}{})\n",
        bracket(launcher.settings().program), bracket(binary), bracket(test), flags);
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

std::vector<CaseResult> check_and_print(Launcher& launcher, const TestRef& test) {
  Stores stores(launcher.settings());
  std::vector<CaseResult> results = check_test(launcher, stores, test);
  launcher.progress().clear();
  for (const CaseResult& result : results) {
    std::cout << describe_case(result);
  }
  if (results.empty()) {
    std::cout << one_line(test.name) << " passed as an ordinary test: it has no perf case\n";
  }
  return results;
}

/// One that a test framework reads as a pass, a failure or a skip.
int exit_code_of_test(const std::vector<CaseResult>& results) {
  const int code = exit_code(results);
  return code == kExitPassed && std::ranges::any_of(results, counts_as_skipped) ? kExitSkipped
                                                                                : code;
}

/// For a test that has reached a case in pytest's own process.
int run_for_pytest(Launcher& launcher, const TestRef& test) {
  const std::vector<CaseResult> results = check_and_print(launcher, test);
  if (results.empty()) {
    throw Error("the fresh processes did not reach this case");
  }
  if (const std::filesystem::path& file = launcher.settings().json; !file.empty()) {
    merge_results(file, results, find_checkout());
  }
  return exit_code_of_test(results);
}

/// Gates one test, and adds it to the results of the ctest run that began at `started`.
int run_for_ctest(Launcher& launcher, const TestRef& test, const std::string& started,
                  const Checkout& checkout) {
  const Settings& settings = launcher.settings();
  const std::filesystem::path file = results_file(settings);
  RunContext run = begin_run("ctest", settings.shard, checkout);
  run.started = started;
  const auto store = [&](const std::vector<CaseResult>& cases) {
    add_results(file, run, test.binary, test.name, cases);
  };
  if (test.name == kNoTest) {
    store({});
    std::cout << "All of this binary's tests are in other shards\n";
    return kExitSkipped;
  }
  const CaseResult pending{
      .name = test.name,
      .verdict = Verdict::kError,
      .test = test.name,
      .binary = test.binary.filename(),
      .message = "the test did not finish: it failed early, timed out or was killed"};
  // This fails before the measuring, and drops an earlier run's cases.
  store({pending});
  const std::vector<CaseResult> results = check_and_print(launcher, test);
  store(results);
  return exit_code_of_test(results);
}

}  // namespace

void add_ctest_commands(CommandLine& line) {
  const auto given = std::make_shared<Given>();
  const auto add = [&](const char* name, int count, const std::function<int(Launcher&)>& action) {
    CLI::App* const command = line.add(name, "", [&line, given, action] {
      Settings settings = line.settings();
      settings.python = settings.python.empty() ? given->python : settings.python;
      settings.baselines =
          settings.baselines.empty() ? given->baselines : settings.baselines.string();
      settings.shared_run = given->words.size() > 2 ? given->words[2] : name_parent();
      Launcher launcher(settings, say_on_terminal);
      return action(launcher);
    });
    command->group("")->add_option("WORDS", given->words)->expected(count)->required();
    command->add_option("--python", given->python);
    command->add_option("--baselines", given->baselines);
  };
  const std::vector<std::string>& words = given->words;
  add("ctest-finish", 1, [&words](const Launcher& launcher) {
    finish_results(results_file(launcher.settings()), words.at(0));
    return kExitPassed;
  });
  add("ctest-list", 2, [&words, given](const Launcher& launcher) {
    std::cout << list_for_ctest(launcher, words.at(0), words.at(1), given->flags());
    return kExitPassed;
  });
  add("ctest-run", 4, [&words](Launcher& launcher) {
    return run_for_ctest(launcher, {words.at(0), words.at(1)}, words.at(2),
                         read_checkout(words.at(3)));
  });
  add("pytest-run", 2, [&words](Launcher& launcher) {
    return run_for_pytest(launcher, {words.at(0), words.at(1)});
  });
}

}  // namespace perfgate
