#include "cli/ctest.h"

#include <algorithm>

#include "io/text.h"
#include "report/results_file.h"
#include "report/text_report.h"
#include "run/check.h"

namespace perfgate {
namespace {

constexpr int kExitSkipped = 77;
/// perfgate detects hangs itself. ctest's limit would also count the wait for a busy device.
constexpr int kCtestTimeoutSeconds = 7 * 24 * 3600;

/// A CMake bracket argument, in which nothing is interpreted.
std::string bracket(const std::string& text) {
  std::string fence;
  while (cat(text, "]").find(cat("]", fence, "]")) != std::string::npos) {
    fence += '=';
  }
  return cat("[", fence, "[", text, "]", fence, "]");
}

}  // namespace

std::string list_for_ctest(const Launcher& launcher, const std::filesystem::path& binary,
                           const std::string& tier) {
  const Hello hello = launcher.list(binary);
  if (hello.tests.empty()) {
    throw Error(binary.string() + " has no tests");
  }
  const std::string& device = hello.environment.device;
  std::string code;
  for (const std::string& test : hello.selected) {
    code += cat("add_test(", bracket(test), " ", bracket(launcher.settings().program),
                " ctest-run ", bracket(binary), " ", bracket(test), ")\nset_tests_properties(",
                bracket(test), " PROPERTIES LABELS ", bracket(cat(tier, ";", device)),
                " SKIP_RETURN_CODE ", kExitSkipped, " TIMEOUT ", kCtestTimeoutSeconds,
                device == "cpu" ? " RUN_SERIAL TRUE" : " RESOURCE_GROUPS gpus:1", ")\n");
  }
  return code;
}

int run_for_ctest(Launcher& launcher, const TestRef& test, std::ostream& output) {
  Stores stores(launcher.settings());
  const std::vector<CaseResult> results = check_test(launcher, stores, test);
  for (const CaseResult& result : results) {
    output << describe_case(result);
  }
  if (results.empty()) {
    output << one_line(test.name) << " passed as an ordinary test: it has no perf case\n";
  }
  if (!launcher.settings().json.empty()) {
    merge_results(launcher.settings().json, results);
  }
  const int code = exit_code(results);
  return code == kExitPassed && std::ranges::any_of(results, counts_as_skipped) ? kExitSkipped
                                                                                : code;
}

}  // namespace perfgate
