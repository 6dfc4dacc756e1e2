// What only the kernel counts. The cases are in process_cases.cpp.

#include "process_fixture.h"

namespace perfgate::e2e {
namespace {

TEST_F(E2eProcess, GapsInTheHeapFailAsResidentMemory) {
  test = "Paid.Gaps";
  const Outcome outcome = compare_with("gaps");
  EXPECT_TRUE(fails_by(outcome, metric::kResidentMemory, Remark::kResidentGrew));
  EXPECT_FALSE(outcome.metric(test, metric::kHeapMemory).fails());
}

TEST_F(E2eProcess, AWorkerThatPollsFailsAsProcessorTimeAndItsLoopIsNamed) {
  test = "Paid.IdleWorker";
  const Outcome outcome = compare_with("polls", "kernels");
  EXPECT_TRUE(fails_by(outcome, metric::kCpuTime, Remark::kSpinning));
  EXPECT_TRUE(outcome.says("busy cores: 1.0 -> 2.0"));
  EXPECT_TRUE(outcome.says("poll_until"));
}

TEST_F(E2eProcess, AMappingOrAFileThatIsLeftBehindIsALeakAndTheTimeIsStillShown) {
  test = "Paid.Resources";
  EXPECT_EQ(run_with("", "check").metric(test, metric::kResourceLeak).current, 0);
  for (const auto& [change, cause] : {std::pair("half", "the step leaves 32 KiB mapped"),
                                      {"file", "the step leaves 1 descriptor open"}}) {
    const Outcome outcome = run_with(change, "check");
    ASSERT_TRUE(fails_by(outcome, metric::kResourceLeak, Remark::kResourceLeak));
    EXPECT_EQ(outcome.cause(test), cause);
    EXPECT_GT(outcome.metric(test, metric::kTime).current, 0);
  }
}

TEST_F(E2eProcess, ACacheThatLevelsOffIsCountedAndTimedAndIsNoLeak) {
  test = "Paid.Cache";
  const Outcome outcome = run_with("", "check");
  EXPECT_TRUE(outcome.gave(test, Verdict::kNoBaseline));
  EXPECT_NEAR(outcome.metric(test, "total_heap_memory").current, 600 << 16, 1 << 20);
  EXPECT_FALSE(outcome.metric(test, metric::kTime).is_rough());
}

}  // namespace
}  // namespace perfgate::e2e
