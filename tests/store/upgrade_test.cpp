// A baseline of format version 1 gates as it did when it was recorded.

#include "store/upgrade.h"

#include "support/judging.h"

namespace perfgate {
namespace {

class UpgradeTest : public testing::Test {
 protected:
  CaseResult run() {
    Evidence evidence = evidence_of(today, baselines);
    evidence.reference = reference_in_terms_of(today, baselines);
    return judge_repeating(evidence, process_of(today, {steady_rounds()}));
  }

  std::shared_ptr<StoredBaseline> stored =
      std::make_shared<StoredBaseline>(StoredBaseline{sample_baseline(), {}});
  Baselines baselines{stored};
  Baseline today = sample_baseline();
};

TEST_F(UpgradeTest, OneThatCountedWorkspacesAsTheStepsOwnStillGates) {
  today.memory.workspace_bytes = 1 << 20;
  stored->memory.total_bytes += 1 << 20;
  stored->memory.first_call_bytes += 1 << 20;
  EXPECT_EQ(run().verdict, Verdict::kPass);
  today.memory.total_bytes += 100'000;
  EXPECT_EQ(failures_of(run()), "total_memory");
  today.memory.first_call_bytes += 2 << 20;
  EXPECT_EQ(failures_of(run()), "total_memory first_call_memory");
}

TEST_F(UpgradeTest, ARarePeakThatItCouldNotSeeNeitherFailsNorHidesGrowthInTheUsualOne) {
  today.early_memory = today.memory;
  today.memory.peak_bytes *= 1000;
  EXPECT_EQ(run().verdict, Verdict::kPass);
  today.early_memory.value().peak_bytes += 2000;
  EXPECT_EQ(failures_of(run()), metric::kPeakMemory);
}

TEST_F(UpgradeTest, HelperThreadsWorkGatesUnlessTheStoredTraceIsTooOldToHaveIt) {
  baselines.time = nullptr;
  add_step(today.trace, "aten::mm", {{80, 16}, {16, 32}}, {{80, 32}}).helper_thread = true;
  EXPECT_EQ(failures_of(run()), "");
  stored->trace.scrubbed = true;
  EXPECT_EQ(failures_of(run()), "flops bytes_moved");
}

TEST_F(UpgradeTest, ItsDataIsTakenOutOnlyWhereTodaysTraceDoesNoMore) {
  today.trace.scrubbed = true;
  EXPECT_FALSE(may_hold_data(without_data(*stored, today.trace, {}).value()));
  today.trace.steps.resize(20, stored->trace.steps.front());
  EXPECT_FALSE(without_data(*stored, today.trace, {}));
}

}  // namespace
}  // namespace perfgate
