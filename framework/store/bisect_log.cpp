#include "store/bisect_log.h"

#include "io/codec.h"

namespace perfgate {

BisectLog::BisectLog(const std::filesystem::path& cache_folder, const std::string& question)
    : path_(cache_folder / "builds" / ("bisect-" + stable_hash(question) + ".json")) {
  try {
    if (std::filesystem::exists(path_)) {
      file_ = decode_versioned<File>(JsonNode::read_file(path_));
    }
  } catch (const Error& error) {
    throw Error(fmt::format("{}. Delete it to bisect afresh", error.what()));
  }
}

BisectLog::Cases BisectLog::recall_or(const std::string& base, const std::string& commit,
                                      const std::function<Cases()>& compare) {
  std::vector<Entry>& entries = file_.comparisons;
  if (next_ == entries.size() || entries[next_].base != base || entries[next_].commit != commit) {
    entries.resize(next_);
    Entry entry{base, commit};
    for (const CaseResult& result : compare()) {
      entry.cases.push_back({result});
    }
    entries.push_back(std::move(entry));
    file_.schema_version = File::kSchemaVersion;
    write_file_atomically(path_, encode(file_).to_line());
  }
  return results_of(entries[next_++].cases);
}

void BisectLog::discard() const { std::filesystem::remove(path_); }

}  // namespace perfgate
