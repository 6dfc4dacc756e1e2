#include "report/results_output.h"

#include <algorithm>
#include <map>
#include <set>

#include "io/codec.h"
#include "io/files.h"
#include "report/remark_text.h"
#include "store/journal.h"

namespace perfgate {
namespace {

ResultsFile file_of(const Results& results) {
  ResultsFile file{.run = results.run};
  std::ranges::transform(results.cases, std::back_inserter(file.cases), with_words);
  return file;
}

/// Results are written twice in a run, and read back to be merged, which a pipe cannot take.
void require_regular_file(const std::filesystem::path& path) {
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) {
    throw Error(path.string() + ": cannot write results: it is not a regular file");
  }
}

/// The file itself is replaced, so the lock is on its folder.
Descriptor lock_results(const std::filesystem::path& path) {
  require_regular_file(path);
  const auto folder =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path)).parent_path();
  std::filesystem::create_directories(folder);
  return lock_path(folder);
}

/// Empty unless the file holds results.
std::optional<RunContext> run_in(const std::filesystem::path& path) {
  try {
    return decode<RunContext>(JsonNode::read_file(path).at("run"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

StoredCase with_words(const CaseResult& result) {
  return {result, result.control ? describe(*result.control) : "", describe(result.cause),
          describe(result.notes)};
}

std::string format_results(const Results& results) {
  return encode(file_of(results)).to_document();
}

void write_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                   const RunContext& run) {
  require_regular_file(path);
  write_file_atomically(path, format_results({.run = run, .cases = cases}));
}

void add_results(const std::filesystem::path& path, RunContext run, const std::string& binary,
                 const std::string& test, const std::vector<CaseResult>& cases) {
  const Descriptor lock = lock_results(path);
  run.unfinished = true;
  if (run_in(path) != run) {
    require_replaceable(path);
    write_results(path, {}, run);
    std::filesystem::remove(journal_of(path));
  }
  add_to_journal(path, {.started = run.started, .binary = binary, .test = test, .cases = cases});
}

void finish_results(const std::filesystem::path& path, const std::string& started) {
  const Descriptor lock = lock_results(path);
  if (const std::optional<RunContext> run = run_in(path);
      run && run->started == started && run->unfinished) {
    Results results{.run = *run};
    add_from_journal(path, results);
    results.run.unfinished = false;
    write_results(path, results.cases, results.run);
    std::filesystem::remove(journal_of(path));
  }
}

void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                   const Checkout& checkout) {
  const Descriptor lock = lock_results(path);
  Results kept;
  if (std::filesystem::exists(path) && std::filesystem::file_size(path) > 0) {
    kept = decode_results(JsonNode::read_file(path));
    add_from_journal(path, kept);
  }
  std::map<std::pair<std::string, std::string>, std::set<std::string>> environments;
  for (const CaseResult& result : cases) {
    environments[{result.test, result.binary}].insert(result.environment);
  }
  // A test that never started has no environment, and stands for the same test in any.
  std::erase_if(kept.cases, [&](const CaseResult& old) {
    const auto same = environments.find({old.test, old.binary});
    return same != environments.end() && (old.environment.empty() || same->second.contains("") ||
                                          same->second.contains(old.environment));
  });
  RunContext run = begin_run("a test binary", {}, checkout);
  // Cases that are kept from other code make the whole of no one commit.
  run.dirty |= !kept.cases.empty() && !run.commit.empty() &&
               (kept.run.commit != run.commit || kept.run.dirty);
  kept.cases.insert(kept.cases.end(), cases.begin(), cases.end());
  write_results(path, kept.cases, run);
}

}  // namespace perfgate
