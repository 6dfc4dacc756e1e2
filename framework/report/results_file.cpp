#include "report/results_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <tuple>

#include "io/codec.h"
#include "io/files.h"

namespace perfgate {
namespace {

/// What stands before and after the cases in the text of format_results().
constexpr std::string_view kCasesOpen = "\n  \"cases\": [";
constexpr std::string_view kCasesClose = "\n  ]\n}\n";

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

/// The results of other tests than those of `cases`. A test that never started has no environment,
/// and stands for the same test in any.
std::vector<CaseResult> without_tests(std::vector<CaseResult> kept,
                                      const std::vector<CaseResult>& cases) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> environments;
  for (const CaseResult& fresh : cases) {
    environments[{fresh.test, fresh.binary}].insert(fresh.environment);
  }
  std::erase_if(kept, [&](const CaseResult& old) {
    const auto same = environments.find({old.test, old.binary});
    return same != environments.end() && (old.environment.empty() || same->second.contains("") ||
                                          same->second.contains(old.environment));
  });
  return kept;
}

/// Rewrites the whole file, with `cases` in the place of what it held about the tests of `stale`.
void rewrite(const std::filesystem::path& path, bool keep_others,
             const std::vector<CaseResult>& stale, const std::vector<CaseResult>& cases,
             const RunContext& run) {
  auto all = keep_others ? without_tests(read_results(path), stale) : std::vector<CaseResult>{};
  all.insert(all.end(), cases.begin(), cases.end());
  write_results(path, all, run);
}

/// How a file ends whose last cases, after some others, are these.
std::string ending_with(const std::vector<CaseResult>& cases) {
  const std::string text = format_results({.cases = cases});
  return cases.empty() ? std::string(kCasesClose)
                       : "," + text.substr(text.find(kCasesOpen) + kCasesOpen.size());
}

/// Changes the end of the file in place, since writing it all for every test would be quadratic.
/// False if `stored`, its text, does not have the old ending. A full disk leaves it as it was.
bool replace_ending(const std::filesystem::path& path, std::string_view stored,
                    std::string_view old_ending, std::string_view ending) {
  if (!stored.ends_with(old_ending) || !ending.ends_with(kCasesClose)) {
    return false;
  }
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  const auto start = static_cast<off_t>(stored.size() - old_ending.size());
  const auto put = [&](std::string_view text) {
    return pwrite(file.get(), text.data(), text.size(), start) == std::ssize(text) &&
           ftruncate(file.get(), start + std::ssize(text)) == 0;
  };
  if (file) {
    errno = ENOSPC;  // A short write sets none.
  }
  if (!file || !put(ending)) {
    const int cause = errno;
    std::ignore = put(old_ending);
    errno = cause;
    throw_errno(path.string() + ": cannot write");
  }
  return true;
}

/// Empty unless the file is that of `run`.
std::string_view text_of_run(const MappedFile& file, const RunContext& run) {
  const std::string blank = format_results({.run = run});
  const std::string head = blank.substr(0, blank.find(kCasesOpen) + kCasesOpen.size());
  return file.text().starts_with(head) ? file.text() : "";
}

}  // namespace

Results decode_results(const JsonNode& root) { return decode_versioned<Results>(root); }

std::string format_results(const Results& results) { return encode(results).to_document(); }

std::vector<CaseResult> read_results(const std::filesystem::path& path) {
  return decode_results(JsonNode::read_file(path)).cases;
}

void require_replaceable(const std::filesystem::path& path) {
  std::optional<JsonNode> root;
  try {
    if (std::filesystem::is_regular_file(path)) {
      root = JsonNode::read_file(path);
    }
  } catch (const Error&) {
    return;  // It holds nothing that perfgate could read.
  }
  if (root && root->is_object() && root->find("schema_version")) {
    require_known_version(*root, Results::kSchemaVersion);
    if (!root->find("cases")) {
      throw Error(path.string() + ": it holds stored data other than results, which would be lost");
    }
  }
}

void write_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                   const RunContext& run) {
  require_regular_file(path);
  write_file_atomically(path, format_results({.run = run, .cases = cases}));
}

void add_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                 const RunContext& run) {
  const Descriptor lock = lock_results(path);
  const MappedFile file(path, kMaxJsonBytes);
  const std::string_view stored = text_of_run(file, run);
  if (stored.empty()) {
    require_replaceable(path);
    write_results(path, cases, run);
    return;
  }
  const bool may_repeat = std::ranges::any_of(cases, [&](const CaseResult& result) {
    const std::string name = JsonValue(result.test).to_line();
    return memmem(stored.data(), stored.size(), name.data(), name.size()) != nullptr;
  });
  if (may_repeat || !replace_ending(path, stored, kCasesClose, ending_with(cases))) {
    rewrite(path, /*keep_others=*/true, cases, cases, run);
  }
}

void settle_results(const std::filesystem::path& path, const CaseResult& pending,
                    const std::vector<CaseResult>& cases, const RunContext& run) {
  const Descriptor lock = lock_results(path);
  const MappedFile file(path, kMaxJsonBytes);
  const std::string_view stored = text_of_run(file, run);
  if (!replace_ending(path, stored, ending_with({pending}), ending_with(cases))) {
    rewrite(path, !stored.empty(), {pending}, cases, run);
  }
}

void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases) {
  const Descriptor lock = lock_results(path);
  const bool is_new = !std::filesystem::exists(path) || std::filesystem::is_empty(path);
  rewrite(path, !is_new, cases, cases, begin_run("a test binary"));
}

}  // namespace perfgate
