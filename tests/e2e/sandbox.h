#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/text.h"
#include "process/child.h"
#include "report/remark_text.h"
#include "store/results_file.h"

namespace perfgate::e2e {

using Words = std::vector<std::string>;

/// What a command did. A failed assertion shows all that it printed.
struct Outcome {
  int code = -1;
  std::string output;
  std::vector<CaseResult> cases;  ///< From its JSON.

  [[nodiscard]] testing::AssertionResult exited(int expected) const;
  [[nodiscard]] testing::AssertionResult says(const std::string& text) const;
  /// With `message` as part of the case's message.
  [[nodiscard]] testing::AssertionResult gave(const std::string& name, Verdict verdict,
                                              const std::string& message = "") const;
  /// Whether ctest listed the test as "Passed", "Failed" or "Skipped".
  [[nodiscard]] testing::AssertionResult ctest_shows(const std::string& test,
                                                     const std::string& status) const;
  /// These two throw if there is no such case or metric.
  [[nodiscard]] const CaseResult& at(const std::string& name) const;
  [[nodiscard]] const Metric& metric(const std::string& name, const char* metric_name) const;
  /// The words of the case's first cause, of its control, and of all its notes.
  [[nodiscard]] std::string cause(const std::string& name) const {
    return describe(at(name).cause.at(0));
  }
  [[nodiscard]] std::string control(const std::string& name) const {
    return describe(at(name).control.value());
  }
  [[nodiscard]] std::string notes(const std::string& name) const {
    return join(describe(at(name).notes), "\n");
  }
};

/// A scratch folder, with baselines and device locks of its own, in which to run the real programs.
class Sandbox {
 public:
  /// `ctest_list` is the file that perfgate_add_tests made for `binary`.
  Sandbox(std::filesystem::path binary, const std::filesystem::path& ctest_list);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path baselines() const { return folder_ / "baselines"; }
  /// The path of the one baseline whose file name starts with `prefix`. Throws if there is not one.
  [[nodiscard]] std::filesystem::path baseline(const std::string& prefix) const;
  /// The contents of every file under baselines().
  [[nodiscard]] std::map<std::filesystem::path, std::string> stored() const;
  /// What the latest command has printed so far.
  [[nodiscard]] std::string output() const;

  /// Does not wait for the command.
  Child start(const Words& command);
  Outcome run(const Words& command);
  Outcome cli(const Words& arguments);
  /// Runs `perfgate COMMAND BINARY --filter FILTER MORE...`.
  Outcome perfgate(const std::string& command, const std::string& filter, const Words& more = {});
  Outcome ctest(const std::string& filter, const Words& more = {});

  /// For every command. The variables of perfgate, GoogleTest and ctest are not inherited.
  std::map<std::string, std::string> variables;

 private:
  std::filesystem::path binary_;
  std::filesystem::path folder_;
};

}  // namespace perfgate::e2e
