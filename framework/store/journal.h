#pragma once

// ctest starts a process for each test, and if each rewrote the results, a suite's cost would grow
// with the square of its size. So they add lines to a journal beside the file, which stays
// unfinished and empty until the run's last test moves them into it.

#include <filesystem>
#include <string>
#include <vector>

#include "model/result.h"

namespace perfgate {

/// It takes the place of any earlier one for its test.
struct JournalEntry {
  static constexpr std::int64_t kSchemaVersion = 1;

  std::int64_t schema_version = kSchemaVersion;
  std::string started{};  ///< That of its run.
  std::string binary{};
  std::string test{};
  std::vector<CaseResult> cases{};

  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field("started", self.started);
    field("binary", self.binary);
    field("test", self.test);
    field("cases", self.cases);
  }
};

std::filesystem::path journal_of(const std::filesystem::path& results_file);
void add_to_journal(const std::filesystem::path& results_file, const JournalEntry& entry);
/// If `results` of that file are unfinished, adds the cases that its journal has for their run.
void add_from_journal(const std::filesystem::path& results_file, Results& results);

}  // namespace perfgate
