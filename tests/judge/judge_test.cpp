#include "judge/judge.h"

#include "gate/case_gate.h"
#include "io/text.h"
#include "judge/cause.h"
#include "support/expect.h"
#include "support/samples.h"

namespace perfgate {
namespace {

using enum Verdict;

/// Starts with a process that sees just what the baseline has.
class JudgeTest : public testing::Test {
 protected:
  JudgeTest() {
    static_cast<Baseline&>(*stored) = sample_baseline();
    now.counts = {stored->memory, stored->trace, stored->settings, {}};
    now.timings.rounds = steady_rounds();
  }

  /// Repeats that process until the verdict is settled.
  CaseResult run() {
    CaseResult result;
    judge_sequentially(
        settings, {}, reference, policy, result,
        [&](Evidence& evidence, bool /*suspect*/) { evidence.processes.push_back(now); });
    return result;
  }

  /// The metrics that fail the case.
  std::string failures() {
    std::vector<std::string> names;
    for (const Metric& metric : run().metrics) {
      if (metric.verdict == kRegressed && !metric.shown_only) {
        names.push_back(metric.name);
      }
    }
    return join(names, " ");
  }

  std::string cause() { return join(run().cause, "\n"); }

  void add_twin(double stored_ns, double now_ns) {
    stored->time.series_ns[series::kTwin] = stored_ns;
    now.timings.rounds[series::kTwin].assign(now.timings.rounds[series::kCase].size(), now_ns);
  }

  std::shared_ptr<StoredBaseline> stored = std::make_shared<StoredBaseline>();
  StoredReference reference{stored};
  Measurement now;
  Policy policy;
  Settings settings;
};

TEST_F(JudgeTest, ASuspectAndAStrictRunEachDoubleTheProcessesOfAnOpenCase) {
  stored->time.replay.value().ratios = {0.8, 1.25, 0.8, 1.25};
  const auto processes = [&](double slowdown, bool strict) {
    now.timings.rounds = steady_rounds(1 + slowdown);
    settings.strict = strict;
    const CaseResult result = run();
    EXPECT_EQ(result.verdict, kInconclusive);
    return result.processes;
  };
  EXPECT_EQ(processes(0, false), 12);
  EXPECT_EQ(processes(0.07, false), 24);
  EXPECT_EQ(processes(0, true), 24);
  EXPECT_EQ(processes(0.07, true), 48);
}

TEST_F(JudgeTest, AStepWithNoOperatorThatTakesNoTimeIsNeverCleared) {
  const auto verdict_at = [&](double step_ns) {
    stored->trace = now.counts.trace = {};
    stored->time.series_ns[series::kCase] = step_ns;
    now.timings.rounds = steady_rounds(step_ns / 1e6);
    return run().verdict;
  };
  EXPECT_EQ(verdict_at(20), kPass);
  EXPECT_EQ(verdict_at(0.3), kInconclusive);
  EXPECT_TRUE(mentions(join(run().notes, "\n"), {"seems to do nothing", "0.3 ns"}));
  policy.advisory = true;
  EXPECT_EQ(verdict_at(0.3), kPass);
}

TEST_F(JudgeTest, AHeapThatCannotBeCountedIsSaidToBeSo) {
  now.counts.memory.calls = 256;
  EXPECT_TRUE(mentions(join(run().notes, "\n"), {"the heap is not counted"}));
  now.counts.memory.heap_peak_bytes = 0;
  EXPECT_TRUE(run().notes.empty());
}

TEST_F(JudgeTest, TheMachinesOwnBaselineGivesWhatAnOlderCommittedOneLacks) {
  reference.memory = std::make_shared<StoredBaseline>(*stored);
  stored->memory.calls = now.counts.memory.calls = 512;
  stored->memory.heap_peak_bytes = 0;
  now.counts.memory.heap_peak_bytes = 5000;
  EXPECT_EQ(reference.calls(), 512);
  EXPECT_EQ(failures(), metric::kHeapMemory);
}

TEST_F(JudgeTest, TheIntervalOfIdenticalBuildsIsNarrowAndEvenOnBothSides) {
  policy.suite_size = 2000;
  const CaseResult result = run();
  const Metric& time = *result.find(metric::kTime);
  EXPECT_NEAR(time.low.value() * time.high.value(), 1, 1e-3);
  EXPECT_LT(time.high.value(), 1.03);
}

TEST_F(JudgeTest, AnUnchangedCasePassesEarly) {
  EXPECT_EQ(run().verdict, kPass);
  EXPECT_LE(run().processes, 2);
}

TEST_F(JudgeTest, EachKindOfMemoryFailsOnlyAboveItsThreshold) {
  for (const auto& [name, member] : {std::pair(metric::kPeakMemory, &Memory::peak_bytes),
                                     {"total_memory", &Memory::total_bytes},
                                     {metric::kFirstCallMemory, &Memory::first_call_bytes},
                                     {"output_memory", &Memory::output_peak_bytes}}) {
    Memory& memory = now.counts.memory = stored->memory;
    memory.*member += memory.*member / 100;
    EXPECT_EQ(run().verdict, kPass) << name;
    memory.*member += 1;
    EXPECT_EQ(failures(), name);
    memory.*member /= 2;
    EXPECT_EQ(run().verdict, kImproved) << name;
  }
}

TEST_F(JudgeTest, SamplesAreOnTheBaselinesScaleWhateverTheMachinesSpeed) {
  now.timings.rounds = steady_rounds(3, 2, 2);
  const CaseResult result = run();
  const Metric& time = *result.find(metric::kTime);
  ASSERT_EQ(time.baseline_samples.size(), 10);
  EXPECT_NEAR(time.baseline_samples.front(), 0.995e6, 100);
  ASSERT_EQ(std::ssize(time.samples), result.processes);
  EXPECT_NEAR(time.samples.front(), 1.5e6, 100);
}

TEST_F(JudgeTest, TheOperatorDiffHasTheHeaviestChangesAndCountsTheRest) {
  EXPECT_TRUE(run().operators.empty());
  now.counts.trace.steps.pop_back();
  for (std::int64_t size = 1; size <= 51; ++size) {
    add_step(now.counts.trace, "aten::clone", {{size}}, {{size}});
  }
  const CaseResult result = run();
  ASSERT_EQ(result.operators.size(), 50);
  EXPECT_EQ(result.operators_left_out, 2);
  EXPECT_TRUE(mentions(result.operators[0].name, {"aten::mm"}));
  EXPECT_EQ(result.operators[0].baseline, 10);
  EXPECT_EQ(result.operators[0].current, 9);
  EXPECT_EQ(result.operators[1], (OperatorChange{"aten::clone [51]", 0, 1}));
}

TEST_F(JudgeTest, TheTwinsTimeAndMemoryAreKept) {
  EXPECT_FALSE(run().twin);
  add_twin(1e6, 0.5e6);
  now.counts.twin_peak_bytes = 4096;
  EXPECT_EQ(run().twin.value().step_ns, 0.5e6);
  EXPECT_EQ(run().twin.value().peak_bytes, 4096);
}

TEST_F(JudgeTest, MemoryWhereThereWasNoneFails) {
  stored->memory.peak_bytes = 0;
  EXPECT_EQ(failures(), metric::kPeakMemory);
  EXPECT_FALSE(run().find(metric::kPeakMemory)->ratio);
}

TEST_F(JudgeTest, TwoMoreAllocationsPassAndThreeFail) {
  now.counts.memory.allocations += 2;
  EXPECT_EQ(run().verdict, kPass);
  now.counts.memory.allocations += 1;
  EXPECT_EQ(failures(), "allocations");
}

TEST_F(JudgeTest, ACountFailsOnlyIfASecondProcessAgrees) {
  Evidence evidence;
  evidence.processes = {now};
  evidence.processes.front().counts.memory.peak_bytes *= 2;
  EXPECT_FALSE(judge(evidence, reference, policy).settled);
  evidence.processes.push_back(now);
  EXPECT_EQ(judge(evidence, reference, policy).result.verdict, kPass);
}

TEST_F(JudgeTest, ALeakFailsWithoutABaselineUnlessItIsAllowed) {
  reference = StoredReference();
  now.counts.memory.leak_bytes = 4;
  EXPECT_EQ(failures(), "leak");
  EXPECT_TRUE(over_own_limit(run()));
  policy.leak_limit_bytes = 4;
  EXPECT_EQ(run().verdict, kNoBaseline);
}

TEST_F(JudgeTest, TheFirstCallDoesNotGateWhileCudnnSearches) {
  now.counts.memory.first_call_bytes *= 2;
  now.counts.first_call_varies = true;
  EXPECT_EQ(run().verdict, kPass);
}

TEST_F(JudgeTest, WorkspacesAreShownAndGateNothing) {
  stored->memory.workspace_bytes = 1 << 20;
  now.counts.memory.workspace_bytes = 64 << 20;
  EXPECT_EQ(run().verdict, kPass);
  EXPECT_EQ(run().find("workspace_memory")->current, 64 << 20);
}

TEST_F(JudgeTest, ABaselineThatCountedWorkspacesAsTheStepsOwnStillGates) {
  now.counts.memory.workspace_bytes = 1 << 20;
  stored->memory.total_bytes += 1 << 20;
  stored->memory.first_call_bytes += 1 << 20;
  EXPECT_EQ(run().verdict, kPass);
  now.counts.memory.total_bytes += 100'000;
  EXPECT_EQ(failures(), "total_memory");
  now.counts.memory.first_call_bytes += 2 << 20;
  EXPECT_EQ(failures(), "total_memory first_call_memory");
}

TEST_F(JudgeTest, WorkGatesOnlyInPlaceOfTime) {
  now.counts.trace.steps.resize(13, stored->trace.steps.front());
  EXPECT_EQ(run().verdict, kPass);
  reference.time = nullptr;
  EXPECT_EQ(failures(), "operators flops bytes_moved");
}

TEST_F(JudgeTest, HelperThreadsWorkGatesUnlessTheStoredTraceIsTooOldToHaveIt) {
  reference.time = nullptr;
  Call& helped = add_step(now.counts.trace, "aten::mm", {{80, 16}, {16, 32}}, {{80, 32}});
  helped.helper_thread = true;
  EXPECT_EQ(failures(), "");
  stored->trace.scrubbed = true;
  EXPECT_TRUE(mentions(failures(), {"flops"}));
}

TEST_F(JudgeTest, ALocalTimeLeavesTheCommittedWorkGating) {
  reference.time = std::make_shared<StoredBaseline>(*stored);
  now.counts.trace.steps.resize(13, stored->trace.steps.front());
  EXPECT_EQ(run().verdict, kRegressed);
}

TEST_F(JudgeTest, ATimeFromElsewhereIsShownButDecidesNothing) {
  reference.time = nullptr;
  now.timings.rounds = steady_rounds(3);
  const CaseResult result = run();
  EXPECT_EQ(result.verdict, kNoBaseline);
  EXPECT_EQ(result.find(metric::kTime)->ratio, 3);
}

TEST_F(JudgeTest, AnAdvisoryTimeDoesNotGateButMemoryDoes) {
  policy.advisory = true;
  now.timings.rounds = steady_rounds(3);
  EXPECT_EQ(run().verdict, kPass);
  now.counts.memory.peak_bytes *= 2;
  EXPECT_EQ(failures(), metric::kPeakMemory);
}

TEST_F(JudgeTest, AnAdvisoryCaseWithNoBaselineDoesNotPass) {
  policy.advisory = true;
  reference = StoredReference();
  EXPECT_EQ(run().verdict, kNoBaseline);
}

TEST_F(JudgeTest, ASlowdownIsConfirmedInFreshProcesses) {
  now.timings.rounds = steady_rounds(1.1);
  EXPECT_EQ(failures(), metric::kTime);
  EXPECT_GT(run().processes, 1);
  EXPECT_TRUE(mentions(cause(), {"the work is the same"}));
  now.timings.rounds = steady_rounds(0.8);
  EXPECT_EQ(run().verdict, kImproved);
}

TEST_F(JudgeTest, ASlowerMachineIsNoRegression) {
  now.timings.rounds = steady_rounds(1.5, 1.5, 1.5);
  EXPECT_EQ(run().verdict, kPass);
}

TEST_F(JudgeTest, TheBackstopCatchesWhatSlowsTheReplayToo) {
  now.timings.rounds = steady_rounds(3, 3, 1);
  EXPECT_EQ(failures(), metric::kBackstop);
  EXPECT_TRUE(mentions(cause(), {"slowed too"}));
}

TEST_F(JudgeTest, TheProbesStandInForAMissingReplay) {
  now.timings.rounds = steady_rounds(1.3);
  now.timings.rounds.erase(series::kReplay);
  EXPECT_EQ(failures(), metric::kTime);
  EXPECT_TRUE(mentions(run().control, {"probe"}));
}

TEST_F(JudgeTest, OnAGpuHostTimeGatesToo) {
  stored->host_time = stored->time;
  now.timings.host_rounds = steady_rounds(1.3);
  EXPECT_EQ(failures(), metric::kHostTime);
}

TEST_F(JudgeTest, EventsThatMissWorkOnOtherStreamsLeaveTheVerdictToHostTime) {
  stored->host_time = stored->time;
  stored->time.series_ns.at(series::kCase) /= 100;
  now.timings.host_rounds = steady_rounds();
  now.timings.rounds = steady_rounds(0.03);
  EXPECT_EQ(run().verdict, kPass);
  now.timings.host_rounds = steady_rounds(1.3);
  EXPECT_EQ(run().verdict, kRegressed);
}

TEST_F(JudgeTest, TheOverheadGatesOnlyWithALimitAndSaysThatTheTwinMoved) {
  add_twin(1e6, 0.25e6);
  EXPECT_EQ(run().verdict, kPass);
  EXPECT_TRUE(mentions(join(run().notes, "\n"), {"4.00 times"}));
  policy.max_overhead = 2;
  EXPECT_EQ(failures(), metric::kOverhead);
  EXPECT_TRUE(mentions(cause(), {"the twin moved most", "-75.0%"}));
}

TEST_F(JudgeTest, AnOverheadThatTheCaseAddedIsPutDownToIt) {
  now.timings.rounds = steady_rounds(3);
  add_twin(1e6, 1e6);
  policy.max_overhead = 2;
  EXPECT_TRUE(mentions(cause(), {"this case moved most"}));
}

TEST_F(JudgeTest, TheCauseNamesNewOperatorsMemoryAndSettings) {
  add_step(now.counts.trace, "aten::clone", {{64, 512, 512}}, {{64, 512, 512}});
  now.counts.memory.peak_bytes += 64 << 20;
  now.counts.memory.total_bytes += 65 << 20;
  now.counts.settings["mkldnn"] = "off";
  EXPECT_EQ(cause(),
            "+1 aten::clone [64, 512, 512]\n+64 MiB at peak\n+1 MiB held between steps\n"
            "the setting mkldnn has changed from on to off");
}

TEST_F(JudgeTest, TheCauseShowsAnOperandThatIsNoLongerContiguous) {
  now.timings.rounds = steady_rounds(2);
  now.counts.trace.tensors.front().strides = {1, 8};
  EXPECT_TRUE(
      mentions(cause(), {"-10 aten::mm [8, 16] [16, 32]", "+10 aten::mm [8, 16] (strides 1, 8)"}));
}

TEST_F(JudgeTest, TheCauseDoesNotCallTheWorkTheSameWhenOnlyAResultGrew) {
  now.timings.rounds = steady_rounds(2);
  now.counts.trace.tensors.back().sizes = {64, 32};
  EXPECT_TRUE(mentions(cause(), {"other arguments", "from 35 KiB to 105 KiB"}));
}

TEST_F(JudgeTest, TheCauseCountsAddedViews) {
  now.timings.rounds = steady_rounds(2);
  add_step(now.counts.trace, "aten::t", {{4, 8}}, {{8, 4}}).view = true;
  EXPECT_TRUE(mentions(cause(), {"views: +1"}));
}

TEST(Cause, LeavesOutScratchMemoryThatWasMeasuredOnOtherHardware) {
  const Baseline before = sample_baseline();
  Counts now{before.memory, before.trace, before.settings, {}};
  now.memory.peak_bytes += 4096;
  now.memory.output_peak_bytes += 1024;
  EXPECT_EQ(explain_counts(before, now, /*memory_applies=*/false).back(), "+1 KiB at peak");
}

TEST(Cause, SaysWhereTheTimeGrew) {
  const Profile before{{"aten::mm", 0.8}, {kOutsideOperators, 0.2}};
  EXPECT_EQ(join(explain_time(before, {{"aten::mm", 0.9}, {kOutsideOperators, 0.1}}, 2), "\n"),
            "time grew in aten::mm, by 100% of the stored step");
  EXPECT_TRUE(mentions(explain_time(before, {{"aten::mm", 0.4}, {kOutsideOperators, 0.6}}, 2).at(0),
                       {"outside operators"}));
}

}  // namespace
}  // namespace perfgate
