#include "store/baseline_file.h"

#include <array>
#include <nlohmann/json.hpp>

#include "io/codec.h"
#include "io/files.h"
#include "store/repeats.h"

namespace perfgate {
namespace {

constexpr std::array kTraceLists{"tensors", "calls", "inputs", "steps"};

JsonNode with_whole_trace(const JsonNode& root) {
  require_known_version(root, Baseline::kSchemaVersion);
  nlohmann::ordered_json whole = root.json();
  for (const char* list : kTraceLists) {
    whole["trace"][list] = unfold_repeats(root.at("trace").at(list));
  }
  return root.replaced_by(std::move(whole));
}

}  // namespace

Baseline read_baseline(const std::filesystem::path& path) {
  const JsonNode root = JsonNode::read_file(path);
  auto baseline = decode<Baseline>(with_whole_trace(root));
  if (baseline.trace_hash != hash_trace(baseline.trace)) {
    root.at("trace_hash")
        .fail(
            "the times were measured against another trace than this file's; restore the file, "
            "or delete it and record again");
  }
  return baseline;
}

void write_baseline(const std::filesystem::path& path, const Baseline& baseline) {
  JsonValue file = encode(baseline);
  const std::size_t whole_bytes = file.to_line().size();
  for (const char* name : kTraceLists) {
    nlohmann::ordered_json& list = file.json()["trace"][name];
    list = fold_repeats(list);
  }
  const std::string text = file.to_document();
  if (std::max(whole_bytes, text.size()) > kMaxJsonBytes) {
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
