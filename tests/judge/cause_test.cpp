// What a result says of why its case has changed.

#include "judge/causes/cause.h"

#include "judge_fixture.h"
#include "support/expect.h"

namespace perfgate {
namespace {

TEST_F(JudgeTest, TheOperatorDiffHasTheHeaviestChangesAndCountsTheRest) {
  EXPECT_TRUE(run().operators.empty());
  today.trace.steps.pop_back();
  for (std::int64_t size = 1; size <= 51; ++size) {
    add_step(today.trace, "aten::clone", {{size}}, {{size}});
  }
  const CaseResult result = run();
  ASSERT_EQ(result.operators.size(), 50);
  EXPECT_EQ(result.operators_left_out, 2);
  EXPECT_TRUE(mentions(result.operators[0].name, {"aten::mm"}));
  EXPECT_EQ(result.operators[0].baseline, 10);
  EXPECT_EQ(result.operators[0].current, 9);
  EXPECT_EQ(result.operators[1], (OperatorChange{"aten::clone [51]", 0, 1}));
}

TEST_F(JudgeTest, AnOperatorThatOnlyChangedItsShapeIsOneLineAndTheLargestChangeIsFirst) {
  stored->trace = today.trace = {};
  add_step(stored->trace, "aten::tanh", {{1000, 100}}, {{1000, 100}});
  add_step(today.trace, "aten::tanh", {{1001, 100}}, {{1001, 100}});
  add_step(today.trace, "aten::clone", {{500}}, {{500}});
  today.memory.peak_bytes *= 2;
  const Remarks cause = run().cause;
  EXPECT_EQ(cause.at(0), (Remark{Remark::kOperatorCount, {"aten::clone [500]"}, {0, 1}}));
  EXPECT_EQ(cause.at(1), (Remark{Remark::kOperatorReshaped,
                                 {"aten::tanh [1000, 100]", "aten::tanh [1001, 100]"},
                                 {1}}));
  EXPECT_EQ(cause.at(2).kind, Remark::kPeakGrew);
}

TEST_F(JudgeTest, AutogradIsBlamedOnlyIfItIsKnownNotToHaveRecordedBefore) {
  today.memory.peak_bytes *= 2;
  today.graph_nodes = 12;
  EXPECT_EQ(run().cause.at(0), (Remark{Remark::kAutograd, {}, {12}}));  // Its mode was off.
  stored->trace.calls.front().grad_mode = true;
  EXPECT_FALSE(has_remark(run().cause, Remark::kAutograd));
  stored->graph_nodes = 0;
  EXPECT_TRUE(has_remark(run().cause, Remark::kAutograd));
}

TEST_F(JudgeTest, AnOverheadThatTheCaseAddedIsPutDownToIt) {
  timings.rounds = steady_rounds(3);
  add_twin(1e6, 1e6);
  policy.max_overhead = 2;
  const Remark moved = run().cause.back();
  EXPECT_NEAR(moved.numbers.at(0), 3, 1e-3);
  EXPECT_NEAR(moved.numbers.at(1), 1, 1e-3);
}

TEST_F(JudgeTest, TheCauseNamesNewOperatorsMemoryAndSettings) {
  add_step(today.trace, "aten::clone", {{64, 512, 512}}, {{64, 512, 512}});
  today.memory.peak_bytes += 64 << 20;
  today.memory.total_bytes += 65 << 20;
  today.settings["mkldnn"] = "off";
  EXPECT_EQ(run().cause, (Remarks{{Remark::kOperatorCount, {"aten::clone [64, 512, 512]"}, {0, 1}},
                                  {Remark::kPeakGrew, {}, {64 << 20}},
                                  {Remark::kHeldGrew, {}, {1 << 20}},
                                  {Remark::kSetting, {"mkldnn", "on", "off"}}}));
}

TEST_F(JudgeTest, TheCauseShowsAnOperandThatIsNoLongerContiguous) {
  timings.rounds = steady_rounds(2);
  today.trace.tensors.front().strides = {1, 8};
  EXPECT_EQ(run().cause,
            (Remarks{{Remark::kOperatorReshaped,
                      {"aten::mm [8, 16] [16, 32]", "aten::mm [8, 16] (strides 1, 8) [16, 32]"},
                      {10}}}));
}

TEST_F(JudgeTest, TheCauseDoesNotCallTheWorkTheSameWhenOnlyAResultGrew) {
  timings.rounds = steady_rounds(2);
  today.trace.tensors.back().sizes = {64, 32};
  EXPECT_EQ(run().cause,
            (Remarks{{Remark::kOtherArguments, {"bytes_moved"}, {35 << 10, 105 << 10}}}));
}

TEST_F(JudgeTest, TheCauseCountsAddedViews) {
  timings.rounds = steady_rounds(2);
  add_step(today.trace, "aten::t", {{4, 8}}, {{8, 4}}).view = true;
  EXPECT_EQ(run().cause, (Remarks{{Remark::kSameWork, {}, {1}}}));
}

TEST(Cause, LeavesOutScratchMemoryThatWasMeasuredOnOtherHardware) {
  const Baseline before = sample_baseline();
  Counts now{before.memory, before.trace, before.settings, {}};
  now.memory.peak_bytes += 4096;
  now.memory.output_peak_bytes += 1024;
  EXPECT_EQ(explain_counts(outline_of(before), outline_of(now), /*memory_applies=*/false).back(),
            (Remark{Remark::kPeakGrew, {}, {1024}}));
}

TEST_F(JudgeTest, TheCauseSaysWhereTheTimeGrew) {
  timings.rounds = steady_rounds(2);
  profile = {{"aten::mm", 0.95}, {kOutsideOperators, 0.05}};
  EXPECT_EQ(run().cause.at(0).names.at(0), "aten::mm");
  EXPECT_NEAR(run().cause.at(0).numbers.at(0), 1, 1e-3);
  profile = {{"aten::mm", 0.45}, {kOutsideOperators, 0.55}};
  EXPECT_EQ(run().cause.at(0).names.at(0), kOutsideOperators);
}

}  // namespace
}  // namespace perfgate
