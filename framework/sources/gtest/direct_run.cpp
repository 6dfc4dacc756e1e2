#include "sources/gtest/direct_run.h"

#include <algorithm>
#include <iostream>

#include "gate/check.h"
#include "gate/git.h"
#include "io/json_reader.h"
#include "io/system.h"
#include "io/text.h"
#include "report/results_output.h"
#include "report/text_report.h"
#include "worker/build_info.h"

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

std::filesystem::path own_binary() { return std::filesystem::read_symlink("/proc/self/exe"); }

Launcher own_launcher() {
  Settings settings = settings_from_environment();
  settings.worker_arguments = own_arguments();
  if (perfgate_program != nullptr) {
    settings.program = perfgate_program();
  }
  return {settings, say_on_terminal};
}

std::vector<CaseResult> check_own_test(const std::string& test) {
  Launcher launcher = own_launcher();
  Stores stores(launcher.settings());
  std::vector<CaseResult> results = check_test(launcher, stores, {own_binary(), test});
  launcher.progress().clear();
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

void DirectRun::measure_ahead(const std::vector<std::string>& tests, int repeats) {
  Launcher launcher = own_launcher();
  Stores stores(launcher.settings());
  std::vector<TestRef> all;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (const std::string& test : tests) {
      all.push_back({own_binary(), test});
    }
  }
  run_tests(launcher, all, [&](const TestRef& test) {
    measured_ahead_.emplace(test.name, check_test(launcher, stores, test));
    return std::vector<CaseResult>{};  // Each is reported when its test runs here.
  });
}

std::vector<CaseResult> DirectRun::take_results(const std::string& test) {
  auto ahead = measured_ahead_.extract(test);
  return ahead ? std::move(ahead.mapped()) : check_own_test(test);
}

void DirectRun::measure(const std::string& test, const char* file, int line) {
  results_ = take_results(test);
  for (const CaseResult& result : *results_) {
    // No macro will report a case that is gone, or a fault outside every case.
    const bool outside = &result == &results_->back() && results_->size() > 1 &&
                         result.name == test && result.verdict == Verdict::kError &&
                         result.processes == 0;
    if (outside || result.change == Change::kRemoved) {
      report_to_gtest(result, file, line);
    }
    unstored_.push_back(result);
  }
  if (steady_seconds() >= next_store_seconds_) {
    store();
  }
}

bool DirectRun::has_baseline(const std::string& test) {
  if (!baselines_) {
    const Launcher launcher = own_launcher();
    baselines_ = Stores(launcher.settings()).open(launcher.list(own_binary()));
  }
  return baselines_->has_test(test);
}

void DirectRun::end_test(const testing::TestInfo& test) {
  // Only a strict run pays for the process that finds this machine's baselines.
  if (results_ || test.result()->Failed() || environment_variable("PERFGATE_STRICT").empty()) {
    return;
  }
  const std::string name = fmt::format("{}.{}", test.test_suite_name(), test.name());
  try {
    if (settings_from_environment().strict && has_baseline(name)) {
      for (const CaseResult& result : take_results(name)) {
        report_to_gtest(result, test.file(), test.line());
        unstored_.push_back(result);
      }
    }
  } catch (const std::exception& error) {
    ADD_FAILURE_AT(test.file(), test.line()) << error.what();
  }
}

void DirectRun::store() {
  // A merge rewrites the whole file, so a large one waits for several tests.
  constexpr double kWaitPerMerge = 20;
  const double start = steady_seconds();
  const std::vector<CaseResult> results = std::exchange(unstored_, {});
  if (const auto file = settings_from_environment().json; !file.empty()) {
    merge_results(file, results, find_checkout());
  }
  next_store_seconds_ = steady_seconds() + kWaitPerMerge * (steady_seconds() - start);
}

void DirectRun::finish() {
  try {
    if (!unstored_.empty()) {
      store();
    }
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

bool DirectRun::report(const CaseId& id, const char* file, int line) {
  CaseResult result{.name = case_name(id),
                    .message = "the fresh processes did not reach this case"};
  guard(result, [&] {
    if (!results_) {
      measure(id.test, file, line);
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
