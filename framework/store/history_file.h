#pragma once

// A history is a set of files, one for each run. None is ever changed, so two histories are merged
// by taking the files of both. docs/formats.md has the format.

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/history.h"
#include "model/result.h"

namespace perfgate {

struct HistoryFile {
  std::string path;
  std::string text;
  std::size_t cases = 0;
};
/// `run.commit` is a commit's full name.
HistoryFile format_history_run(const HistoryRun& run, const std::vector<CaseResult>& cases);

bool is_commit_name(std::string_view text);
/// Empty if it is not the path of a run. Paths sort by when their runs started.
std::string commit_of_history_file(std::string_view path);

/// Joins runs into series.
class HistoryReader {
 public:
  /// In the order of their commits. `source` stands for the file in errors.
  void add(std::string_view text, const std::string& source);
  History finish() &&;

 private:
  /// How a time's baselines are tied together.
  struct Chain {
    double baseline = 0;
    double growth = 1;
    double scale = 1;  ///< From today's baseline to the scale of the first.
  };
  struct Progress {
    std::string reason;
    std::vector<Chain> chains;  ///< One for each series.
  };
  void add_line(std::string_view line, const std::vector<std::string>& metrics);
  void add_cell(std::string_view cell, Series& series, Chain& chain) const;

  History history_;
  std::vector<Progress> progress_;  ///< One for each case.
  std::unordered_map<std::string, std::size_t> case_numbers_;
};

}  // namespace perfgate
