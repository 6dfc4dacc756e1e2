#include <algorithm>
#include <thread>

#include "report/cases.h"
#include "report/results_output.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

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
      add_results(folder.path() / "added.json", {result}, {.started = "today"});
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
  add_results(path, {}, run);
  add_results(path, {cases[0]}, run);
  for (const CaseResult& result : {cases[1], cases[2]}) {
    add_results(path, {result}, run);
  }
  EXPECT_EQ(format_results(decode_results(JsonNode::read_file(path))),
            format_results({.run = run, .cases = cases}));
}

TEST(ResultsFile, ARepeatedTestReplacesItsCasesAndANewRunReplacesThemAll) {
  const TempFolder folder;
  const auto path = folder.path() / "results.json";
  add_results(path, {outcome("A", Verdict::kError)}, {.started = "today"});
  add_results(path, {outcome("B", Verdict::kPass)}, {.started = "today"});
  add_results(path, {outcome("A", Verdict::kPass)}, {.started = "today"});
  EXPECT_EQ(listing(read_results(path)), "B pass, A pass");
  add_results(path, {outcome("C", Verdict::kPass)}, {.started = "tomorrow"});
  EXPECT_EQ(listing(read_results(path)), "C pass");
}

TEST(ResultsFile, APendingTestGivesWayToItsCasesWhereverItStands) {
  const TempFolder folder;
  const auto path = folder.path() / "results.json";
  const RunContext run{.started = "today"};
  const auto pending = [](const char* test) {
    CaseResult result = outcome(test, Verdict::kError);
    result.environment.clear();
    result.message = std::string(2000, 'x');
    return result;
  };
  for (const char* test : {"A", "B", "C", "D"}) {
    add_results(path, {pending(test)}, run);
  }
  add_results(path, {}, run, pending("D"));
  add_results(path, {outcome("C", Verdict::kPass)}, run, pending("C"));
  EXPECT_EQ(listing(read_results(path)), "A error, B error, C pass");
  add_results(path, {outcome("A", Verdict::kImproved)}, run, pending("A"));
  add_results(path, {}, run, pending("B"));
  EXPECT_EQ(listing(read_results(path)), "C pass, A improved");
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
