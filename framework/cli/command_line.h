#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gate/suite.h"

namespace perfgate {

inline constexpr const char* kGateExitCodes =
    "0 passed, 1 regressed, 2 error, 3 undecided under --strict";

/// The program's commands. Each file of this folder adds its own.
struct CommandLine {
  using Binaries = std::vector<std::filesystem::path>;

  /// `run` gives the exit code, once all the words are parsed.
  CLI::App* add(const char* name, const char* help, std::function<int()> run);
  /// A command on test binaries, with the flags that all of those share.
  CLI::App* add_measuring(const char* name, const char* help,
                          std::function<int(const Settings&, const Binaries&)> run,
                          const char* operands = "BIN");
  /// What the environment sets.
  [[nodiscard]] Settings settings() const;
  [[nodiscard]] int measure(const Settings& settings, const Measuring& measuring,
                            bool may_be_empty = false) const;

  CLI::App app{"A performance regression gate for LibTorch code", "perfgate"};
  std::string program;
  std::string text = "perfgate";  ///< All of it, for the results.
  std::function<int()> chosen;
};

/// Ends the help of `command`.
void add_examples(CLI::App* command, std::initializer_list<const char*> examples,
                  const char* exit_codes = kGateExitCodes);

void add_check_command(CommandLine& line);
void add_record_command(CommandLine& line);
void add_compare_command(CommandLine& line);
void add_judge_command(CommandLine& line);
void add_bisect_command(CommandLine& line);
void add_history_command(CommandLine& line);
void add_calibrate_command(CommandLine& line);
void add_report_command(CommandLine& line);
void add_review_command(CommandLine& line);
void add_doctor_command(CommandLine& line);
void add_job_commands(CommandLine& line);
void add_ctest_commands(CommandLine& line);

}  // namespace perfgate
