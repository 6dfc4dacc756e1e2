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

}  // namespace

std::vector<CaseResult> read_results(const std::filesystem::path& path) {
  return decode_versioned<ResultsFile>(JsonNode::read_file(path)).cases;
}

void write_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases) {
  write_file_atomically(path, encode(ResultsFile{.cases = cases}).to_document());
}

void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases) {
  const auto folder = std::filesystem::absolute(path).parent_path();
  std::filesystem::create_directories(folder);
  const Descriptor lock = lock_path(folder);
  auto merged = std::filesystem::exists(path) ? read_results(path) : std::vector<CaseResult>{};
  std::erase_if(merged, [&](const CaseResult& old) {
    return std::ranges::any_of(cases, [&](const CaseResult& fresh) {
      return fresh.test == old.test && fresh.binary == old.binary;
    });
  });
  merged.insert(merged.end(), cases.begin(), cases.end());
  write_results(path, merged);
}

}  // namespace perfgate
