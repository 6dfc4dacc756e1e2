#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gate/builds/references.h"
#include "store/store.h"

namespace perfgate {

/// The tests that the filter and the shard select from some binaries.
struct Suite {
  std::vector<TestRef> tests;
  std::map<std::filesystem::path, Hello> binaries;
};

/// Throws an Error if the filter selects nothing. A shard may be empty.
Suite select_tests(const Launcher& launcher, const std::vector<std::filesystem::path>& binaries);

std::set<std::string> list_tests_of(const Settings& settings,
                                    const std::vector<std::string>& binaries);

/// Gathers the results of each test, and shows progress.
std::vector<CaseResult> run_tests(
    Launcher& launcher, const std::vector<TestRef>& tests,
    const std::function<std::vector<CaseResult>(const TestRef&)>& run);

using Measuring = std::function<std::vector<CaseResult>(Launcher&)>;

/// Shows a line of progress on standard error.
void say_on_terminal(const std::string& line);

/// Runs a command, and writes its results if the settings name a file. Finding no case is an error,
/// unless `may_be_empty` or in a shard.
Results run_measuring(const Settings& settings, const std::string& command_line,
                      const Measuring& measure, bool may_be_empty = false);

/// The one in the settings, or else the one that the binary was built with. Empty if neither is
/// set.
std::filesystem::path baseline_folder(const Settings& settings, const Hello& hello);

/// Opens each baseline folder once, and the cache of the builds behind them.
class Stores {
 public:
  explicit Stores(const Settings& settings, std::vector<BuildSource> fallbacks = {})
      : settings_(&settings), builds_(settings, std::move(fallbacks)) {}

  /// The store for a binary that introduced itself so.
  const Store& open(const Hello& hello);
  ReferenceBuilds& builds() { return builds_; }

 private:
  const Settings* settings_;
  ReferenceBuilds builds_;
  std::map<std::pair<std::filesystem::path, std::string>, Store> stores_;
};

}  // namespace perfgate
