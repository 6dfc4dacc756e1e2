#include "store/baseline_file.h"

#include "io/codec.h"
#include "io/files.h"

namespace perfgate {

Baseline read_baseline(const std::filesystem::path& path) {
  const JsonNode root = JsonNode::read_file(path);
  auto baseline = decode_versioned<Baseline>(root);
  if (baseline.trace_hash != hash_trace(baseline.trace)) {
    root.at("trace_hash")
        .fail(
            "the times were measured against another trace than this file's; restore the file, "
            "or delete it and record again");
  }
  return baseline;
}

void write_baseline(const std::filesystem::path& path, const Baseline& baseline) {
  const std::string text = encode(baseline).to_document();
  if (text.size() > kMaxJsonBytes) {
    throw Error(path.string() + ": would be over the limit of " + format_bytes(kMaxJsonBytes));
  }
  write_file_atomically(path, text);
}

Project read_project(const std::filesystem::path& folder) {
  const auto path = folder / "perfgate.json";
  require_inside(folder, path);
  return std::filesystem::exists(path) ? decode_versioned<Project>(JsonNode::read_file(path))
                                       : Project{};
}

}  // namespace perfgate
