#pragma once

// Reads results. report/results_output.h writes them, since they have words as well as data.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "io/json_reader.h"
#include "model/result.h"

namespace perfgate {

/// A result with the words of its remarks, for programs that read the file. perfgate reads those
/// only where there is no data, as before version 3.
struct StoredCase : CaseResult {
  std::string control_text{};
  std::vector<std::string> cause_texts{};
  std::vector<std::string> note_texts{};

  static void fields(auto& self, auto& field) {
    CaseResult::fields(self, field);
    field.sparse("control", self.control_text);
    field("cause", self.cause_texts);
    field("notes", self.note_texts);
  }
};
std::vector<CaseResult> results_of(const std::vector<StoredCase>& cases);

struct ResultsFile {
  static constexpr std::int64_t kSchemaVersion = 3;

  std::int64_t schema_version = kSchemaVersion;
  RunContext run{};
  std::vector<StoredCase> cases{};

  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field.sparse("run", self.run);
    field("cases", self.cases);
  }
};

Results decode_results(const JsonNode& root);
std::vector<CaseResult> read_results(const std::filesystem::path& path);
/// Throws an Error if the file is of a newer format version, or holds anything but results.
void require_replaceable(const std::filesystem::path& path);

}  // namespace perfgate
