// A case's time against its reference build, with the stored times as the backstop.

#include "gate/case_gate.h"
#include "io/text.h"
#include "report/phrases.h"
#include "support/expect.h"
#include "support/random.h"
#include "support/samples.h"

namespace perfgate {
namespace {

using enum Verdict;

class PairedTest : public testing::Test {
 protected:
  PairedTest() {
    static_cast<Baseline&>(*stored) = sample_baseline();
    stored->time.replay.reset();
  }

  /// Each build's time, over that which the baseline and its controls predict.
  CaseResult run(double reference_scale, double own_scale, double spread = 0) {
    PairedReference reference(StoredReference(stored), "pairs");
    CaseResult result;
    judge_sequentially(
        {}, {}, reference, policy, result, [&](Evidence& evidence, bool /*suspect*/) {
          const Timings own{steady_rounds(own_scale * std::exp(spread * random.normal()))};
          reference.own.push_back(own);
          reference.other.push_back(
              {steady_rounds(reference_scale * std::exp(spread * random.normal()))});
          evidence.processes.push_back(
              {{stored->memory, stored->trace, stored->settings, {}}, own});
        });
    return result;
  }

  CaseResult run_alone(double scale) { return run_alone(scale, StoredReference(stored)); }
  CaseResult run_alone(double scale, const Reference& reference) {
    CaseResult result;
    judge_sequentially(
        {}, {}, reference, policy, result, [&](Evidence& evidence, bool /*suspect*/) {
          evidence.processes.push_back(
              {{stored->memory, stored->trace, stored->settings, {}}, {steady_rounds(scale)}});
        });
    return result;
  }

  std::shared_ptr<StoredBaseline> stored = std::make_shared<StoredBaseline>();
  Policy policy{.suite_size = 8};
  Random random{1};
};

TEST_F(PairedTest, PairsAreForProbesAndForSmallThresholds) {
  const auto needs = [&](double threshold) {
    return needs_pairs(StoredReference(stored), {.threshold = threshold});
  };
  EXPECT_TRUE(needs(0.1));
  EXPECT_FALSE(needs(0.5));
  stored->time.replay = sample_baseline().time.replay;
  EXPECT_FALSE(needs(0.1));
  EXPECT_TRUE(needs(0.05));
  stored->time.replay.value().shares = {{series::kReplay, 0.6}, {series::kLatency, 0.4}};
  EXPECT_TRUE(needs(0.1));
}

TEST_F(PairedTest, WhatTheProbesMisjudgeIsNoRegression) {
  const CaseResult result = run(1.16, 1.16);
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_EQ(result.processes, 2);
  EXPECT_EQ(result.control, "pairs");
  EXPECT_TRUE(mentions(join(result.notes, "\n"), {"it reads +16.0%"}));
}

TEST_F(PairedTest, WhatTheProbesHideIsCaught) {
  const CaseResult result = run(0.88, 0.88 * 1.1);
  EXPECT_EQ(result.verdict, kRegressed);
  EXPECT_NEAR(result.find(metric::kTime)->current, 1.1e6, 1);
}

TEST_F(PairedTest, WhatSlowsBothBuildsFailsTheBackstop) {
  const CaseResult result = run(1.3, 1.3);
  EXPECT_EQ(result.find(metric::kTime)->verdict, kPass);
  EXPECT_TRUE(result.find(metric::kBackstop)->fails());
  EXPECT_TRUE(mentions(join(result.cause, "\n"), {"what both share"}));
}

TEST_F(PairedTest, AReplayStillCatchesASmallSlowdownOfBothBuilds) {
  stored->time.replay = sample_baseline().time.replay;
  policy.threshold = 0.05;
  EXPECT_EQ(run(1.06, 1.06).verdict, kRegressed);
}

TEST_F(PairedTest, TwoPercentIsCaughtAndUnchangedCodeIsNot) {
  policy.threshold = 0.02;
  int caught = 0;
  int alarms = 0;
  for (int trial = 0; trial < 40; ++trial) {
    caught += run(1, 1.02, 0.007).verdict == kRegressed ? 1 : 0;
    alarms += run(1, 1, 0.007).verdict == kPass ? 0 : 1;
  }
  EXPECT_GE(caught, 38);
  EXPECT_EQ(alarms, 0);
}

TEST_F(PairedTest, AStepThatScatteredWhenRecordedNeedsMorePairsToPass) {
  stored->time.probes.ratios = {0.92, 0.94, 0.96, 0.98, 1, 1, 1.02, 1.04, 1.06, 1.08};
  const CaseResult result = run(1, 1);
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_GT(result.processes, 4);
}

TEST_F(PairedTest, ABuildThatIsItsOwnReferenceHasOnlyTheBackstop) {
  const auto run_itself = [&](double scale) {
    return run_alone(scale, PairedReference(StoredReference(stored), "none"));
  };
  const CaseResult misjudged = run_itself(1.12);
  EXPECT_EQ(misjudged.verdict, kPass);
  EXPECT_EQ(change_and_interval(misjudged.find(metric::kTime)), "unchanged");
  EXPECT_TRUE(run_itself(1.3).find(metric::kBackstop)->fails());
}

TEST_F(PairedTest, WithNoBuildTheProbesClearOnlyWhatTheyCan) {
  EXPECT_EQ(run_alone(1).verdict, kPass);
  EXPECT_EQ(run_alone(1.04).verdict, kInconclusive);
  EXPECT_EQ(run_alone(1.07).verdict, kInconclusive);
  EXPECT_EQ(run_alone(1.15).verdict, kRegressed);
}

}  // namespace
}  // namespace perfgate
