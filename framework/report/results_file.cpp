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

/// Files are replaced by renaming, which would put one in the place of a link, a pipe or a device.
std::filesystem::path replaceable_file(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) {
    return path;
  }
  if (!std::filesystem::is_regular_file(path)) {
    throw Error(path.string() + ": cannot write results: it is not a regular file");
  }
  return std::filesystem::canonical(path);
}

}  // namespace

std::vector<CaseResult> read_results(const std::filesystem::path& path) {
  return decode_versioned<ResultsFile>(JsonNode::read_file(path)).cases;
}

void write_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases) {
  write_file_atomically(replaceable_file(path), encode(ResultsFile{.cases = cases}).to_document());
}

void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases) {
  const auto folder = std::filesystem::absolute(replaceable_file(path)).parent_path();
  std::filesystem::create_directories(folder);
  const Descriptor lock = lock_path(folder);
  const bool is_new = !std::filesystem::exists(path) || std::filesystem::is_empty(path);
  auto merged = is_new ? std::vector<CaseResult>{} : read_results(path);
  std::erase_if(merged, [&](const CaseResult& old) {
    return std::ranges::any_of(cases, [&](const CaseResult& fresh) {
      return fresh.test == old.test && fresh.binary == old.binary;
    });
  });
  merged.insert(merged.end(), cases.begin(), cases.end());
  write_results(path, merged);
}

}  // namespace perfgate
