#include "store/results_file.h"

#include <algorithm>

#include "io/codec.h"
#include "store/journal.h"
#include "store/outputs.h"

namespace perfgate {
namespace {

/// Earlier releases had only words, of which the review and the history looked for these.
Remark remark_of(const std::string& text) {
  for (const auto& [start, kind] :
       {std::pair<std::string_view, Remark::Kind>{"loosened: ", Remark::kLoosened},
        {"accepted: ", Remark::kAcceptedAsText},
        {"pairs with ", Remark::kPairs}}) {
    if (text.starts_with(start)) {
      return {kind, {text.substr(start.size())}};
    }
  }
  return text == "the base build" ? Remark{Remark::kBaseBuild} : Remark{Remark::kText, {text}};
}

}  // namespace

std::vector<CaseResult> results_of(const std::vector<StoredCase>& cases) {
  std::vector<CaseResult> results;
  for (const StoredCase& stored : cases) {
    CaseResult& result = results.emplace_back(stored);
    if (!stored.control && !stored.control_text.empty()) {
      result.control = remark_of(stored.control_text);
    }
    if (stored.cause.empty()) {
      std::ranges::transform(stored.cause_texts, std::back_inserter(result.cause), remark_of);
    }
    if (stored.notes.empty()) {
      std::ranges::transform(stored.note_texts, std::back_inserter(result.notes), remark_of);
    }
  }
  return results;
}

Results decode_results(const JsonNode& root) {
  const auto file = decode_versioned<ResultsFile>(root);
  return {file.run, results_of(file.cases)};
}

std::vector<CaseResult> read_results(const std::filesystem::path& path) {
  Results results = decode_results(JsonNode::read_file(path));
  add_from_journal(path, results);
  return results.cases;
}

void require_replaceable(const std::filesystem::path& path) {
  std::optional<JsonNode> root;
  try {
    if (std::filesystem::is_regular_file(path)) {
      root = JsonNode::read_file(path);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): results may have been cut short.
  }
  if (root && root->is_object() && root->find("schema_version")) {
    require_known_version(*root, ResultsFile::kSchemaVersion);
  }
  require_output(path.string(), path, "results",
                 starts_with_key(path, "cases", ResultsFile::kSchemaVersion));
}

}  // namespace perfgate
