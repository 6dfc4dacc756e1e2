// As accident_test.cpp, for the cases that have tensors.

#include <algorithm>

#include "one_case.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {
namespace {

using E2eTensorAccident = OneCase;

TEST_F(E2eTensorAccident, AStepThatStopsWorkingIsNoImprovement) {
  ASSERT_TRUE(box.perfgate("record", "Idle.Step").exited(0));
  Baseline older = read_baseline(box.baseline("Idle.Step"));
  older.costs.reset();  // So `record` would like to renew it.
  write_baseline(box.baseline("Idle.Step"), older);
  const auto before = box.stored();
  box.variables["E2E_CHANGES"] = "idle";
  const Outcome outcome = box.perfgate("check", "Idle.Step", {"--strict"});
  EXPECT_TRUE(outcome.exited(kExitUndecided));
  EXPECT_TRUE(outcome.says("the step seems to do nothing"));
  box.perfgate("record", "Idle.Step");
  EXPECT_EQ(box.stored(), before);
}

TEST_F(E2eTensorAccident, RepeatedAndShuffledTestsAreMeasuredEachTime) {
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  box.variables["E2E_CHANGES"] = "extra";
  const Outcome outcome = box.run({FIXTURE_BINARY, "--gtest_filter=Step.Memory:KindFixture.Step",
                                   "--gtest_repeat=2", "--gtest_shuffle"});
  EXPECT_TRUE(outcome.exited(1));
  const auto lines = split(outcome.output, '\n');
  EXPECT_EQ(std::ranges::count(lines, "Step.Memory: regressed"), 2);
  EXPECT_EQ(std::ranges::count(lines, "KindFixture.Step: no-baseline"), 2);
  EXPECT_EQ(outcome.cases.size(), 2);
}

TEST_F(E2eTensorAccident, GoogleTestsShardsMeasureEachCaseOnce) {
  box.variables.insert({{"GTEST_TOTAL_SHARDS", "3"}, {"E2E_CHANGES", "leak"}});
  std::vector<std::string> outcomes;
  for (const char* index : {"0", "1", "2"}) {
    box.variables["GTEST_SHARD_INDEX"] = index;
    const Outcome outcome = box.run({FIXTURE_BINARY, "--gtest_filter=Step.Memory:Step.Leak"});
    outcomes.push_back(fmt::format("{}:{}", outcome.code, outcome.cases.size()));
  }
  EXPECT_EQ(join(outcomes, " "), "0:1 1:1 0:0");
}

}  // namespace
}  // namespace perfgate::e2e
