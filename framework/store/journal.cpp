#include "store/journal.h"

#include <fstream>
#include <list>
#include <map>

#include "io/codec.h"
#include "io/files.h"

namespace perfgate {

std::filesystem::path journal_of(const std::filesystem::path& results_file) {
  return results_file.string() + ".journal";
}

void add_to_journal(const std::filesystem::path& results_file, const JournalEntry& entry) {
  const std::filesystem::path path = journal_of(results_file);
  if (!(std::ofstream(path, std::ios::app) << encode(entry).to_line() + "\n" << std::flush)) {
    throw_errno(path.string() + ": cannot write");
  }
}

void add_from_journal(const std::filesystem::path& results_file, Results& results) {
  const std::filesystem::path path = journal_of(results_file);
  if (!results.run.unfinished || !exists(path)) {
    return;
  }
  std::string text = read_file(path, 2 * kMaxJsonBytes);
  text.resize(text.rfind('\n') + 1);  // A test may have been killed as it wrote.
  std::list<JournalEntry> entries;
  std::map<std::pair<std::string, std::string>, JournalEntry*> latest;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    auto entry = decode_versioned<JournalEntry>(
        JsonNode::parse(line, fmt::format("{}, entry {}", path.string(), ++number)));
    if (entry.started == results.run.started) {
      JournalEntry*& earlier = latest[{entry.binary, entry.test}];
      if (earlier != nullptr) {
        earlier->cases.clear();
      }
      earlier = &entries.emplace_back(std::move(entry));
    }
  }
  for (JournalEntry& entry : entries) {
    std::ranges::move(entry.cases, std::back_inserter(results.cases));
  }
}

}  // namespace perfgate
