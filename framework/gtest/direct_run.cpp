#include "gtest/direct_run.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>

#include "gtest/build_info.h"
#include "io/json_reader.h"
#include "io/text.h"
#include "report/results_file.h"
#include "report/text_report.h"
#include "run/check.h"

namespace perfgate {
namespace {

std::vector<std::string> own_arguments() {
  const std::string line = read_file("/proc/self/cmdline", kMaxJsonBytes);
  std::vector<std::string> arguments;
  for (const std::string_view word : split(std::string_view(line).substr(line.find('\0')), '\0')) {
    if (!word.starts_with("--gtest_")) {
      arguments.emplace_back(word);
    }
  }
  return arguments;
}

std::vector<CaseResult> check_own_test(const std::string& test) {
  Settings settings = settings_from_environment();
  settings.worker_arguments = own_arguments();
  if (perfgate_program != nullptr) {
    settings.program = perfgate_program();
  }
  Launcher launcher(settings, [](const std::string& line) { std::cerr << one_line(line) << '\n'; });
  Stores stores(launcher.settings());
  auto results =
      check_test(launcher, stores, {std::filesystem::read_symlink("/proc/self/exe"), test});
  if (!settings.json.empty()) {
    merge_results(settings.json, results);
  }
  return results;
}

void report_to_gtest(const CaseResult& result, const char* file, int line) {
  if (exit_code(result) != kExitPassed) {
    ADD_FAILURE_AT(file, line) << describe_case(result);
  } else if (counts_as_skipped(result)) {
    GTEST_SKIP() << describe_case(result);
  } else {
    std::cout << describe_case(result);
  }
}

}  // namespace

bool DirectRun::report(const CaseId& id, const char* file, int line) {
  CaseResult result{.name = case_name(id),
                    .message = "the fresh processes did not reach this case"};
  guard(result, [&] {
    if (!results_) {
      results_ = check_own_test(id.test);
      // A fault outside every case has the test's name, and no macro of its own to report it.
      if (results_->size() > 1 && results_->back().name == id.test &&
          results_->back().verdict == Verdict::kError && results_->back().processes == 0) {
        report_to_gtest(results_->back(), file, line);
      }
    }
    const auto found = std::ranges::find(*results_, result.name, &CaseResult::name);
    if (found != results_->end()) {
      result = *found;
    } else if (!results_->empty() && results_->back().verdict == Verdict::kError) {
      result.message = results_->back().message;
    }
  });
  report_to_gtest(result, file, line);
  return result.verdict != Verdict::kError;
}

}  // namespace perfgate
