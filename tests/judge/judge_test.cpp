#include "judge_fixture.h"
#include "support/expect.h"

namespace perfgate {
namespace {

using enum Verdict;

TEST_F(JudgeTest, ASuspectAndAStrictRunEachDoubleTheProcessesOfAnOpenCase) {
  stored->time.replay.value().ratios = {0.8, 1.25, 0.8, 1.25};
  const auto processes = [&](double slowdown, bool strict) {
    timings.rounds = steady_rounds(1 + slowdown);
    policy.strict = strict;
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
    stored->trace = today.trace = {};
    stored->time.series_ns[series::kCase] = step_ns;
    timings.rounds = steady_rounds(step_ns / 1e6);
    return run().verdict;
  };
  EXPECT_EQ(verdict_at(20), kPass);
  EXPECT_EQ(verdict_at(0.3), kInconclusive);
  EXPECT_TRUE(has_remark(run().notes, Remark::kIdle));
  policy.advisory = true;
  EXPECT_EQ(verdict_at(0.3), kPass);
}

TEST_F(JudgeTest, AHeapThatCannotBeCountedIsSaidToBeSo) {
  today.memory.calls = 256;
  EXPECT_TRUE(has_remark(run().notes, Remark::kHeapUncounted));
  today.memory.heap_peak_bytes = 0;
  EXPECT_TRUE(run().notes.empty());
}

TEST_F(JudgeTest, TheMachinesOwnBaselineGivesWhatAnOlderCommittedOneLacks) {
  reference.memory = std::make_shared<StoredBaseline>(*stored);
  stored->memory.calls = today.memory.calls = 512;
  stored->memory.heap_peak_bytes = 0;
  today.memory.heap_peak_bytes = 5000;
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
    Memory& memory = today.memory = stored->memory;
    memory.*member += memory.*member / 100;
    EXPECT_EQ(run().verdict, kPass) << name;
    memory.*member += 1;
    EXPECT_EQ(failures(), name);
    memory.*member /= 2;
    EXPECT_EQ(run().verdict, kImproved) << name;
  }
}

TEST_F(JudgeTest, SamplesAreOnTheBaselinesScaleWhateverTheMachinesSpeed) {
  timings.rounds = steady_rounds(3, 2, 2);
  const CaseResult result = run();
  const Metric& time = *result.find(metric::kTime);
  ASSERT_EQ(time.baseline_samples.size(), 10);
  EXPECT_NEAR(time.baseline_samples.front(), 0.995e6, 100);
  ASSERT_EQ(std::ssize(time.samples), result.processes);
  EXPECT_NEAR(time.samples.front(), 1.5e6, 100);
}

TEST_F(JudgeTest, TheTwinsTimeAndMemoryAreKept) {
  EXPECT_FALSE(run().twin);
  add_twin(1e6, 0.5e6);
  today.twin_peak_bytes = 4096;
  EXPECT_EQ(run().twin.value().step_ns, 0.5e6);
  EXPECT_EQ(run().twin.value().peak_bytes, 4096);
}

TEST_F(JudgeTest, MemoryWhereThereWasNoneFails) {
  stored->memory.peak_bytes = 0;
  EXPECT_EQ(failures(), metric::kPeakMemory);
  EXPECT_FALSE(run().find(metric::kPeakMemory)->ratio);
}

TEST_F(JudgeTest, TwoMoreAllocationsPassAndThreeFail) {
  today.memory.allocations += 2;
  EXPECT_EQ(run().verdict, kPass);
  today.memory.allocations += 1;
  EXPECT_EQ(failures(), "allocations");
}

TEST_F(JudgeTest, ACountFailsOnlyIfASecondProcessAgrees) {
  const CaseResult result =
      judge_with(evidence_of(today, reference), [&](Evidence& evidence, Need need) {
        EXPECT_GE(need, Need::kWatchedProcess);
        evidence.processes.push_back(process_of(today, timings));
        evidence.processes.front().memory.value().peak_bytes = 200'000;
      });
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_EQ(result.processes, 2);
}

TEST_F(JudgeTest, TheResultSaysWhichRuleDecidedItAndAgainstWhatLimit) {
  const auto decision = [&] {
    const CaseResult result = run();
    const Metric& metric = *result.find(result.decided_by);
    return std::tuple(metric.name, metric.rule, std::round(metric.fails_above.value()));
  };
  EXPECT_EQ(decision(), std::tuple("time", Judged::kByInterval, 1.05e6));
  today.memory.peak_bytes *= 2;
  EXPECT_EQ(decision(), std::tuple("peak_memory", Judged::kByAgreement, 101'000));
}

TEST_F(JudgeTest, ACaseThatHasFailedIsMeasuredOnOnlyToSayWhetherItsTimeHasToo) {
  stored->time.replay.value().ratios = {0.8, 1.25, 0.8, 1.25};
  today.memory.peak_bytes *= 2;
  EXPECT_EQ(run().processes, 3);
  timings.rounds = steady_rounds(1.15);
  EXPECT_EQ(run().processes, 6);
}

TEST_F(JudgeTest, EvidenceThatGoesOnIsJudgedWhereTheGateWouldHaveStopped) {
  Evidence evidence = evidence_of(today, reference);
  evidence.processes.assign(12, process_of(today, timings));
  EXPECT_EQ(judge_again(evidence).result.processes, 1);
  evidence.policy.least_processes = 7;
  EXPECT_EQ(judge_again(evidence).result.processes, 7);
}

TEST_F(JudgeTest, StoredTimesThatCannotDecideAskForPairs) {
  stored->time.replay.value().ratios = {0.8, 1.25, 0.8, 1.25};
  Evidence evidence = evidence_of(today, reference);
  evidence.processes.assign(12, process_of(today, timings));
  EXPECT_EQ(judge_again(evidence).need, Need::kPairs);
  evidence.processes.assign(12, process_of(today, {steady_rounds(20)}));
  EXPECT_EQ(judge_again(evidence).need, Need::kNothing);
}

TEST_F(JudgeTest, ALeakFailsWithoutABaselineUnlessItIsAllowed) {
  reference = Baselines();
  today.memory.leak_bytes = 4;
  EXPECT_EQ(failures(), "leak");
  EXPECT_TRUE(over_own_limit(run()));
  policy.leak_limit_bytes = 4;
  EXPECT_EQ(run().verdict, kNoBaseline);
}

TEST_F(JudgeTest, TheFirstCallDoesNotGateWhileCudnnSearches) {
  today.memory.first_call_bytes *= 2;
  today.first_call_varies = true;
  EXPECT_EQ(run().verdict, kPass);
}

TEST_F(JudgeTest, WorkspacesAreShownAndGateNothing) {
  stored->memory.workspace_bytes = 1 << 20;
  today.memory.workspace_bytes = 64 << 20;
  EXPECT_EQ(run().verdict, kPass);
  EXPECT_EQ(run().find("workspace_memory")->current, 64 << 20);
}

TEST_F(JudgeTest, WorkGatesOnlyInPlaceOfTime) {
  today.trace.steps.resize(13, stored->trace.steps.front());
  EXPECT_EQ(run().verdict, kPass);
  reference.time = nullptr;
  EXPECT_EQ(failures(), "operators flops bytes_moved");
}

TEST_F(JudgeTest, ALocalTimeLeavesTheCommittedWorkGating) {
  reference.time = std::make_shared<StoredBaseline>(*stored);
  today.trace.steps.resize(13, stored->trace.steps.front());
  EXPECT_EQ(run().verdict, kRegressed);
}

TEST_F(JudgeTest, ATimeFromElsewhereIsShownButDecidesNothing) {
  reference.time = nullptr;
  timings.rounds = steady_rounds(3);
  const CaseResult result = run();
  EXPECT_EQ(result.verdict, kNoBaseline);
  EXPECT_EQ(result.find(metric::kTime)->ratio, 3);
}

TEST_F(JudgeTest, AnAdvisoryTimeDoesNotGateButMemoryDoes) {
  policy.advisory = true;
  timings.rounds = steady_rounds(3);
  EXPECT_EQ(run().verdict, kPass);
  today.memory.peak_bytes *= 2;
  EXPECT_EQ(failures(), metric::kPeakMemory);
}

TEST_F(JudgeTest, AnAdvisoryCaseWithNoBaselineDoesNotPass) {
  policy.advisory = true;
  reference = Baselines();
  EXPECT_EQ(run().verdict, kNoBaseline);
}

TEST_F(JudgeTest, ASlowdownIsConfirmedInFreshProcesses) {
  timings.rounds = steady_rounds(1.1);
  EXPECT_EQ(failures(), metric::kTime);
  EXPECT_GT(run().processes, 1);
  EXPECT_TRUE(has_remark(run().cause, Remark::kSameWork));
  timings.rounds = steady_rounds(0.8);
  EXPECT_EQ(run().verdict, kImproved);
}

TEST_F(JudgeTest, ASlowerMachineIsNoRegression) {
  timings.rounds = steady_rounds(1.5, 1.5, 1.5);
  EXPECT_EQ(run().verdict, kPass);
}

TEST_F(JudgeTest, TheBackstopCatchesWhatSlowsTheReplayToo) {
  timings.rounds = steady_rounds(3, 3, 1);
  EXPECT_EQ(failures(), metric::kBackstop);
  EXPECT_TRUE(has_remark(run().cause, Remark::kReplaySlowed));
}

TEST_F(JudgeTest, TheProbesStandInForAMissingReplay) {
  timings.rounds = steady_rounds(1.3);
  timings.rounds.erase(series::kReplay);
  EXPECT_EQ(failures(), metric::kTime);
  EXPECT_EQ(run().control, (Remark{Remark::kShares, {series::kLatency}, {1}}));
}

TEST_F(JudgeTest, OnAGpuHostTimeGatesToo) {
  stored->host_time = stored->time;
  timings.host_rounds = steady_rounds(1.3);
  EXPECT_EQ(failures(), metric::kHostTime);
}

TEST_F(JudgeTest, EventsThatMissWorkOnOtherStreamsLeaveTheVerdictToHostTime) {
  stored->host_time = stored->time;
  stored->time.series_ns.at(series::kCase) /= 100;
  timings.host_rounds = steady_rounds();
  timings.rounds = steady_rounds(0.03);
  EXPECT_EQ(run().verdict, kPass);
  timings.host_rounds = steady_rounds(1.3);
  EXPECT_EQ(run().verdict, kRegressed);
}

TEST_F(JudgeTest, TheOverheadGatesOnlyWithALimitAndSaysThatTheTwinMoved) {
  add_twin(1e6, 0.25e6);
  EXPECT_EQ(run().verdict, kPass);
  EXPECT_EQ(run().notes.at(0).kind, Remark::kTwin);
  EXPECT_NEAR(run().notes.at(0).numbers.at(0), 4, 1e-9);
  policy.max_overhead = 2;
  EXPECT_EQ(failures(), metric::kOverhead);
  const Remark moved = run().cause.back();
  EXPECT_EQ(moved.kind, Remark::kOverheadMoved);
  EXPECT_NEAR(moved.numbers.at(0), 1, 1e-3);
  EXPECT_NEAR(moved.numbers.at(1), 0.25, 1e-3);
}

}  // namespace
}  // namespace perfgate
