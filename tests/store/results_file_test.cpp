#include <algorithm>
#include <fstream>
#include <thread>

#include "report/cases.h"
#include "report/results_output.h"
#include "store/inputs.h"
#include "store/journal.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

void add(const std::filesystem::path& path, const CaseResult& result,
         const RunContext& run = {.started = "today"}) {
  add_results(path, run, result.binary, result.test, {result});
}

TEST(ResultsFile, AMergeReplacesOnlyTheSameTestOfTheSameBinary) {
  const TempFolder folder;
  const auto path = folder.path() / "new/results.json";
  merge_results(path, {outcome("A", Verdict::kError), outcome("A", Verdict::kError)});
  merge_results(path, {outcome("A", Verdict::kImproved, "other"), outcome("B", Verdict::kSkipped)});
  merge_results(path, {outcome("A", Verdict::kPass)});
  std::vector<std::string> found;
  for (const CaseResult& result : read_results(path)) {
    found.push_back(result.binary + " " + result.test + " " + to_text(result.verdict));
  }
  std::ranges::sort(found);
  EXPECT_EQ(found,
            (std::vector<std::string>{"layers A pass", "layers B skipped", "other A improved"}));
}

TEST(ResultsFile, ConcurrentMergesLoseNothing) {
  const TempFolder folder;
  const auto path = folder.path() / "results.json";
  std::vector<std::thread> writers(8);
  for (std::size_t index = 0; index < writers.size(); ++index) {
    writers[index] = std::thread([&, index] {
      const CaseResult result = outcome(std::to_string(index), Verdict::kPass);
      merge_results(path, {result});
      add(folder.path() / "added.json", result);
    });
  }
  for (std::thread& writer : writers) {
    writer.join();
  }
  EXPECT_EQ(read_results(path).size(), writers.size());
  EXPECT_EQ(read_results(folder.path() / "added.json").size(), writers.size());
}

TEST(ResultsFile, TestsOfOneRunAreAddedInOrderAndGiveTheFileOfAWholeRun) {
  const TempFolder folder;
  const auto path = folder.path() / "results.json";
  const RunContext run{.started = "today", .shard = Shard{1, 2}};
  const std::vector cases{outcome("A", Verdict::kPass), case_full_of(kAwkwardText),
                          outcome("C", Verdict::kSkipped)};
  add_results(path, run, "layers", "ordinary", {});
  const std::string at_first = text_of(path);
  for (const CaseResult& result : cases) {
    add(path, result, run);
  }
  EXPECT_EQ(text_of(path), at_first);  // No test pays for those before it.
  finish_results(path, "yesterday");
  EXPECT_EQ(text_of(path), at_first);
  finish_results(path, "today");
  EXPECT_EQ(text_of(path), format_results({.run = run, .cases = cases}));
  EXPECT_EQ(list_folder(folder.path()), std::vector<std::string>{"results.json"});
}

TEST(ResultsFile, ARepeatedTestReplacesItsCasesAndANewRunReplacesThemAll) {
  const TempFolder folder;
  const auto path = folder.path() / "results.json";
  for (const char* test : {"A", "B", "C"}) {
    add(path, outcome(test, Verdict::kError));
  }
  add(path, outcome("A", Verdict::kPass));
  add_results(path, {.started = "today"}, "layers", "C", {});
  EXPECT_EQ(listing(read_results(path)), "B error, A pass");
  add(path, outcome("C", Verdict::kPass), {.started = "tomorrow"});
  EXPECT_EQ(listing(read_results(path)), "C pass");
}

TEST(ResultsFile, ARunThatWasKilledHasItsWholeEntriesAndADamagedOneIsNamed) {
  const TempFolder folder;
  const auto path = folder.path() / "results.json";
  add(path, outcome("A", Verdict::kRegressed));
  std::ofstream(journal_of(path), std::ios::app) << R"({"schema_version":1,"sta)";
  EXPECT_EQ(listing(read_input(path).results.cases), "A regressed");
  EXPECT_TRUE(read_input(path).results.run.unfinished);
  std::ofstream(journal_of(path), std::ios::app) << "\n";
  EXPECT_ERROR(read_results(path), "results.json.journal, entry 2");
}

TEST(ResultsFile, AMergeLeavesAFileThatItCannotReadUntouched) {
  TempFolder folder;
  const std::string text = R"({"schema_version": 999})";
  const auto path = folder.write("results.json", text);
  EXPECT_ERROR(merge_results(path, {slower_case()}), "results.json", "upgrade perfgate");
  EXPECT_EQ(text_of(path), text);
}

}  // namespace
}  // namespace perfgate
