// The gate as real ctest runs it.

#include <nlohmann/json.hpp>

#include "io/files.h"
#include "io/json_reader.h"
#include "io/text.h"
#include "sandbox.h"

namespace perfgate::e2e {
namespace {

class E2eCtest : public testing::Test {
 protected:
  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eCtest, AMissingBaselineSkipsButFailsWhenStrict) {
  const Outcome lenient = box.ctest("Fading.Case");
  EXPECT_TRUE(lenient.exited(0));
  EXPECT_TRUE(lenient.ctest_shows("Fading.Case", "Skipped"));

  box.variables["PERFGATE_STRICT"] = "1";
  const Outcome strict = box.ctest("Fading.Case");
  EXPECT_TRUE(strict.ctest_shows("Fading.Case", "Failed"));
  EXPECT_TRUE(strict.gave("Fading.Case", Verdict::kNoBaseline));
  EXPECT_TRUE(strict.says(" record "));
  EXPECT_TRUE(box.stored().empty());
}

TEST_F(E2eCtest, AFilterThatSelectsNothingFails) {
  box.variables["PERFGATE_STRICT"] = "1";
  const Outcome outcome = box.ctest("No.Such", {"--label-regex", "^pre-merge$"});
  EXPECT_NE(outcome.code, 0);
  EXPECT_TRUE(outcome.says("no test matches the filter \"No.Such\""));
}

TEST_F(E2eCtest, AFilterMayLeaveOutSomeBinaries) {
  for (const auto& [folder, filter] : {std::pair{"none", "No.Such"}, {"some", "Ordinary.Passes"}}) {
    write_file_atomically(
        box.folder() / folder / "CTestTestfile.cmake",
        fmt::format("set(ENV{{PERFGATE_FILTER}} {})\ninclude([==[{}]==])\n", filter, FIXTURE_LIST));
  }
  for (const char* binaries : {"subdirs(none some)", "subdirs(some none)"}) {
    write_file_atomically(box.folder() / "CTestTestfile.cmake", binaries);
    const Outcome outcome = box.ctest("*");
    EXPECT_TRUE(outcome.exited(0));
    EXPECT_TRUE(outcome.ctest_shows("Ordinary.Passes", "Passed"));
  }
}

TEST_F(E2eCtest, ACorruptBaselineIsAnErrorAndStaysUntouched) {
  ASSERT_TRUE(box.perfgate("record", "Fading.Case").exited(0));
  const auto path = box.baseline("Fading.Case");
  write_file_atomically(path, box.stored().at(path).substr(0, 200));
  const auto corrupt = box.stored();

  const Outcome checked = box.ctest("Fading.Case");
  EXPECT_TRUE(checked.ctest_shows("Fading.Case", "Failed"));
  EXPECT_TRUE(checked.gave("Fading.Case", Verdict::kError, path));
  EXPECT_TRUE(
      box.perfgate("record", "Fading.Case", {"--reason", "any", "--prune"}).exited(kExitError));
  EXPECT_EQ(box.stored(), corrupt);
}

TEST_F(E2eCtest, TestsAreLabelledWithTheirTierAndDevice) {
  const auto selects = [&](const char* label) {
    return box.ctest("Step.*:Labels.*", {"--show-only", "--label-regex", label});
  };
  EXPECT_TRUE(selects("^pre-merge$").says("Total Tests: 4"));  // With perfgate.finish.
  EXPECT_TRUE(selects("^cpu$").says("Total Tests: 4"));
  EXPECT_TRUE(selects("^(nightly|cuda|test)$").says("Total Tests: 0"));
}

TEST_F(E2eCtest, ADisabledTestIsListedOnlyWhenAskedForByName) {
  const char* const disabled = "Ordinary.DISABLED_Waits";
  EXPECT_TRUE(box.ctest(disabled, {"--show-only"}).says(disabled));
  const Outcome all_but_one = box.ctest("-Step.Time", {"--show-only"});
  EXPECT_TRUE(all_but_one.says("Fading.Case"));
  EXPECT_FALSE(all_but_one.says(disabled));
}

TEST_F(E2eCtest, TestsMergeTheirResultsIntoOneFileThatReportReads) {
  const auto file = box.folder() / "merged.json";
  write_file_atomically(file, "");  // As mktemp leaves it.
  box.variables["PERFGATE_JSON"] = file;
  const Outcome outcome = box.ctest("Fading.Case:Fault.Crashes:Ordinary.Passes", {"-j", "3"});
  EXPECT_TRUE(outcome.ctest_shows("Fault.Crashes", "Failed"));
  EXPECT_TRUE(outcome.ctest_shows("Ordinary.Passes", "Passed"));

  const auto json = nlohmann::json::parse(read_file(file, kMaxJsonBytes));
  EXPECT_EQ(json.at("schema_version"), 3);
  ASSERT_EQ(json.at("cases").size(), 2);
  EXPECT_EQ(json.at("run").at("command"), "ctest");

  const Outcome report = box.cli({"report", file});
  EXPECT_TRUE(report.exited(kExitError));
  EXPECT_TRUE(report.says("2 cases: 1 error, 1 no-baseline"));
}

TEST_F(E2eCtest, ARunLeavesOnlyItsOwnCasesAtTheTopOfTheBuildFolder) {
  box.variables.erase("PERFGATE_JSON");
  write_file_atomically(box.folder() / "CMakeCache.txt", "");
  write_file_atomically(box.folder() / "CTestTestfile.cmake", "subdirs(one two)");
  for (const auto& [folder, test] : {std::pair{"one", "Fault.Throws"}, {"two", "Ordinary.Fails"}}) {
    write_file_atomically(
        box.folder() / folder / "CTestTestfile.cmake",
        fmt::format("set(ENV{{PERFGATE_FILTER}} {})\ninclude([==[{}]==])\n", test, FIXTURE_LIST));
  }
  box.ctest("*");
  EXPECT_TRUE(box.cli({"report", "perfgate-results.json"}).says("2 cases: 2 error"));

  box.ctest("*", {"--tests-regex", "Fault"});
  EXPECT_TRUE(box.cli({"report", "perfgate-results.json"}).says("1 case: 1 error"));
}

}  // namespace
}  // namespace perfgate::e2e
