#include "store/evidence_file.h"

#include "io/codec.h"
#include "io/files.h"
#include "store/outputs.h"
#include "store/store.h"

namespace perfgate {
namespace {

constexpr const char* kEvidenceKey = "evidence_of";

}  // namespace

std::filesystem::path place_for_evidence(const std::filesystem::path& folder, const CaseId& id,
                                         const std::filesystem::path& binary,
                                         const std::string& environment) {
  const std::string stem = std::filesystem::path(baseline_file_name(id)).stem();
  const std::string hash =
      stable_hash(std::filesystem::absolute(binary).lexically_normal().string() + environment);
  std::filesystem::path path = folder / fmt::format("{}@{}.json", stem, hash.substr(8));
  require_output(path.string(), path, "evidence",
                 starts_with_key(path, kEvidenceKey, Evidence::kSchemaVersion));
  return path;
}

void write_evidence(const std::filesystem::path& path, const Evidence& evidence) {
  write_file_atomically(path, encode(evidence).to_line() + "\n");
}

Evidence read_evidence(const std::filesystem::path& path) {
  const JsonNode root = JsonNode::read_file(path);
  if (!root.is_object() || !root.find(kEvidenceKey)) {
    root.fail("this is no evidence; --evidence-dir writes that");
  }
  return decode_versioned<Evidence>(root);
}

}  // namespace perfgate
