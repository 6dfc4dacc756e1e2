#include "report/results_output.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "io/codec.h"
#include "io/files.h"
#include "report/remark_text.h"

namespace perfgate {
namespace {

using Json = nlohmann::ordered_json;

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

/// Puts `cases` in the place of what the file holds about the tests of `stale`. The other cases are
/// kept if `keep` says so of the file, and are not decoded: ctest does this twice for each test.
void replace_tests(const std::filesystem::path& path, const std::vector<CaseResult>& stale,
                   const Results& fresh, const std::function<bool(const Json& file)>& keep) {
  const Descriptor lock = lock_results(path);
  Json file = Json::parse(encode(file_of(fresh)).to_line());
  const std::string text = std::filesystem::exists(path) ? read_file(path, kMaxJsonBytes) : "";
  Json stored = Json::parse(to_utf8(text, path), nullptr, /*allow_exceptions=*/false,
                            /*ignore_comments=*/true);
  if (text.empty() || !keep(stored)) {
    require_replaceable(path);
    stored = {{"cases", Json::array()}};
  }
  std::map<std::pair<std::string, std::string>, std::set<std::string>> environments;
  for (const CaseResult& result : stale) {
    environments[{result.test, result.binary}].insert(result.environment);
  }
  // A test that never started has no environment, and stands for the same test in any.
  auto& cases = stored.at("cases").get_ref<Json::array_t&>();
  std::erase_if(cases, [&](const Json& old) {
    const auto same = environments.find({old.at("test"), old.at("binary")});
    const std::string environment = old.at("environment");
    return same != environments.end() &&
           (environment.empty() || same->second.contains("") || same->second.contains(environment));
  });
  // Cases that are kept from other code make the whole of no one commit.
  const Json earlier = stored.value("run", Json::object());
  if (!cases.empty() && !fresh.run.commit.empty() &&
      (earlier.value("commit", "") != fresh.run.commit || earlier.value("dirty", false))) {
    file["run"]["dirty"] = true;
  }
  std::ranges::move(file["cases"], std::back_inserter(cases));
  file["cases"] = std::move(cases);
  write_file_atomically(path, file.dump() + "\n");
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

void add_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                 const RunContext& run, const std::optional<CaseResult>& pending) {
  const Json own_run = Json::parse(encode(run).to_line());
  replace_tests(path, pending ? std::vector{*pending} : cases, {.run = run, .cases = cases},
                [&](const Json& file) { return file.contains("run") && file["run"] == own_run; });
}

void finish_results(const std::filesystem::path& path, const std::string& started) {
  const Descriptor lock = lock_results(path);
  const std::string text = std::filesystem::exists(path) ? read_file(path, kMaxJsonBytes) : "";
  const Json::json_pointer start("/run/started");
  if (Json file = Json::parse(text, nullptr, /*allow_exceptions=*/false);
      file.contains(start) && file[start] == started) {
    file["run"].erase("unfinished");
    write_file_atomically(path, file.dump() + "\n");
  }
}

void merge_results(const std::filesystem::path& path, const std::vector<CaseResult>& cases,
                   const Checkout& checkout) {
  replace_tests(path, cases, {.run = begin_run("a test binary", {}, checkout), .cases = cases},
                [&](const Json& /*file*/) {
                  read_results(path);  // Anyone may have written it, so this names what is wrong.
                  return true;
                });
}

}  // namespace perfgate
