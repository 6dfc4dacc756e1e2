#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "gate/builds/commits.h"
#include "gate/jobs/jobs.h"
#include "gate/jobs/policy.h"
#include "gate/suite.h"
#include "report/runs.h"

namespace perfgate {

/// Those under `folder` whose names fit the shell pattern, in order.
std::vector<std::filesystem::path> find_files(const std::filesystem::path& folder,
                                              const char* pattern);

/// What every job has: the top of the repository as its working folder, a folder for its outputs, a
/// scratch folder, a summary and an exit code.
class Job {
 public:
  /// Calls `body`, without an earlier run's `outputs`. What it throws goes into the summary.
  static int run(const JobOptions& options, const std::vector<std::string>& outputs,
                 const std::function<void(Job&)>& body);

  /// Throws an Error unless --device is given: left to choose, a runner whose GPU has died would
  /// pass on its CPU.
  void require_device();
  /// The project's own, unless --no-build was given.
  void build() const;
  [[nodiscard]] Hello open_device(const std::string& binary) const;
  /// The environments of `binaries`, of which the first has said `first`. Python's differs from
  /// that of a compiled test, and so does that of one without LibTorch.
  [[nodiscard]] std::set<std::string> list_keys(
      const Hello& first, const std::vector<std::filesystem::path>& binaries) const;

  /// Leaves out local recordings, which nobody has reviewed.
  void copy_baselines(const std::filesystem::path& folder) const;
  /// Strict, without local recordings, and keeping the evidence of what does not pass.
  [[nodiscard]] Settings gate_settings() const;
  /// What it throws becomes a case that is an error.
  Results measure(const Settings& with, const std::string& binary, const Measuring& measuring);

  /// Writes the results and every report of them. Gives the Markdown one.
  std::string write_reports(const Runs& runs);
  /// Opens the summary. It fails a job whose `decisive` results were all skipped.
  void conclude(const char* title, const std::vector<CaseResult>& decisive);
  /// Adds a paragraph to the summary.
  void summarise(const std::string& text) const;

  JobOptions options;
  std::filesystem::path out;
  std::filesystem::path work;  ///< Removed however the job ends.
  JobSettings project;
  Settings settings;
  int code = kExitPassed;
};

}  // namespace perfgate
