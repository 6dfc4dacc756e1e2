#include "report/results_file.h"

#include <algorithm>

#include "io/codec.h"
#include "io/files.h"

namespace perfgate {
namespace {

struct ResultsFile {
  static constexpr std::int64_t kSchemaVersion = 1;

  std::int64_t schema_version = kSchemaVersion;
  std::vector<CaseResult> cases;

  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field("cases", self.cases);
  }
};

/// Results are written twice in a run, and read back to be merged, which a pipe cannot take.
void require_regular_file(const std::filesystem::path& path) {
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) {
    throw Error(path.string() + ": cannot write results: it is not a regular file");
  }
}

}  // namespace

std::vector<CaseResult> read_results(const std::filesystem::path& path) {
  return decode_versioned<ResultsFile>(JsonNode::read_file(path)).cases;
}

void write_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases) {
  require_regular_file(path);
  write_file_atomically(path, encode(ResultsFile{.cases = cases}).to_document());
}

void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases) {
  require_regular_file(path);
  const auto folder =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path)).parent_path();
  std::filesystem::create_directories(folder);
  const Descriptor lock = lock_path(folder);
  const bool is_new = !std::filesystem::exists(path) || std::filesystem::is_empty(path);
  auto merged = is_new ? std::vector<CaseResult>{} : read_results(path);
  std::erase_if(merged, [&](const CaseResult& old) {
    return std::ranges::any_of(cases, [&](const CaseResult& fresh) {
      return fresh.test == old.test && fresh.binary == old.binary &&
             fresh.environment == old.environment;
    });
  });
  merged.insert(merged.end(), cases.begin(), cases.end());
  write_results(path, merged);
}

}  // namespace perfgate
