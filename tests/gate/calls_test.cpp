// The first pass, the sampler and the judge together, on steps whose every call has a given time.

#include "judge/calls.h"
#include "gate/acceptance.h"
#include "judge/recording.h"
#include "judge/watched_calls.h"
#include "judge/worse.h"
#include "measure/call_pass.h"
#include "measure/sampler.h"
#include "report/remark_text.h"
#include "report/text_report.h"
#include "support/branch.h"
#include "support/expect.h"
#include "support/fake_device.h"
#include "support/judging.h"
#include "support/random.h"

namespace perfgate {
namespace {

using enum Verdict;

constexpr double kStepNs = 185'000;
/// The time of a call, by its number from 1.
using CallCost = std::function<double(int call)>;

CallCost stalling(int period, double stall_ns) {
  return [=](int call) { return kStepNs + (call % period == 0 ? stall_ns : 0); };
}

CallCost starting(int calls, double extra_ns) {
  return [=](int call) { return kStepNs + (call <= calls ? extra_ns : 0); };
}

class Calls : public testing::Test {
 protected:
  Process run_process(const CallCost& cost) {
    FakeClock clock;
    FakeDevice device;
    int calls = 0;
    const auto call = [&] { clock.sleep(std::llround(cost(++calls) * machine * noise())); };
    Counts counts =
        watch_calls(device, clock, {.call = call}, {.calls = reference.calls(), .seconds = 6});
    counts.trace = sample_baseline().trace;
    counts.trace.steps.resize(operators(), Step(counts.trace.steps.front()));
    Sampler sampler(device, clock, false);
    const Loop loop = [&](std::int64_t count) {
      for (; count > 0; --count) {
        call();
      }
    };
    sampler.add(series::kCase, {.loop = loop}, 5);
    Timings timings = sampler.sample({.series = {series::kCase}, .min_rounds = 24});
    timings.rounds.merge(steady_rounds(1, machine, machine));
    for (double& time : std::span(timings.rounds.at(series::kMemory)).first(4)) {
      time *= burst;
    }
    return process_of(counts, timings);
  }

  Baseline record(const CallCost& cost) {
    std::vector<Process> processes(3);
    std::ranges::generate(processes, [&] { return run_process(cost); });
    Baseline baseline = sample_baseline();
    baseline.time.series_ns[series::kCase] = kStepNs;
    baseline.memory = processes.front().memory.value();
    baseline.call_summary = summarise_calls(processes, 0.1);
    stored = std::make_shared<StoredBaseline>(StoredBaseline{baseline, {}});
    reference = Baselines(stored);
    return baseline;
  }

  CaseResult check(const CallCost& cost, const CaseInfo& info = {}) {
    Evidence blank = evidence_of(*stored, reference);
    blank.info = info;
    return judge_with(blank, [&](Evidence& evidence, Need need) {
      Process& process = evidence.processes.emplace_back(run_process(cost));
      if (need < Need::kWatchedProcess) {
        process.memory.reset();
        process.calls.reset();
      }
    });
  }

  static testing::AssertionResult fails_by(const CaseResult& result, const char* name) {
    return testing::AssertionResult(result.verdict == kRegressed && result.find(name)->fails())
           << describe_case(result);
  }

  const CallCost steady = starting(0, 0);
  double machine = 1;
  double burst = 1;  ///< What a neighbour does to the memory probe's first rounds.
  std::function<double()> noise = [] { return 1.0; };
  std::function<std::size_t()> operators = [] { return 10; };
  Random random{1};
  std::shared_ptr<StoredBaseline> stored;
  Baselines reference;
};

TEST_F(Calls, AStallThatNoTypicalSliceHasFailsTheMeanByItsTrueSize) {
  record(steady);
  const CaseResult result = check(stalling(32, 5e6));
  ASSERT_TRUE(fails_by(result, metric::kMeanTime));
  EXPECT_EQ(result.find(metric::kTime)->verdict, kPass);
  EXPECT_NEAR(result.find(metric::kMeanTime)->ratio.value(), 1.84, 0.01);
  EXPECT_TRUE(mentions(describe_case(result), {"one call in 32 stalls for 5", "watched 1024 calls",
                                               "median 185", "p99 5.1"}));
  EXPECT_TRUE(mentions(describe_run({result}, false), {"+84."}));
  for (const int period : {100, 200, 1000}) {
    EXPECT_TRUE(fails_by(check(stalling(period, 0.3 * period * kStepNs)), metric::kMeanTime));
  }
}

TEST_F(Calls, AStallThatEverySliceHasIsNotCountedTwice) {
  record(steady);
  const CaseResult result = check(stalling(5, 2 * kStepNs));
  EXPECT_TRUE(fails_by(result, metric::kTime));
  EXPECT_NEAR(result.find(metric::kMeanTime)->ratio.value(), 1.4, 0.01);
}

TEST_F(Calls, ARunOfSlowCallsIsAStallAndSoIsOneThatComesAtRandom) {
  record(steady);
  EXPECT_TRUE(fails_by(check([](int call) { return kStepNs * (call % 200 >= 180 ? 4 : 1); }),
                       metric::kMeanTime));
  EXPECT_TRUE(fails_by(check([](int call) { return kStepNs * (call % 100 < 15 ? 1.9 : 1); }),
                       metric::kMeanTime));
  EXPECT_LE(check([&](int) { return kStepNs * (random.uniform() < 0.2 ? 1.9 : 1); }).verdict,
            kInconclusive);
  EXPECT_TRUE(fails_by(check([&](int) { return kStepNs * (random.normal() > 2.33 ? 31 : 1); }),
                       metric::kMeanTime));
}

TEST_F(Calls, AStoredStallPassesOnAMachineOfAnySpeedAndItsRemovalIsAnImprovement) {
  record(stalling(32, 5e6));
  for (const double speed : {0.6, 1.0, 1.7}) {
    machine = speed;
    EXPECT_EQ(check(stalling(32, 5e6)).verdict, kPass) << speed;
    EXPECT_EQ(check(stalling(32, 5e6 / speed)).verdict, kPass) << "one that waits, at " << speed;
  }
  machine = 1;
  EXPECT_TRUE(fails_by(check(stalling(32, 8e6)), metric::kMeanTime));
  EXPECT_EQ(check(steady).verdict, kImproved);
}

TEST_F(Calls, BatchingWorkIntoRareCallsIsNoRegressionIfTheMeanFalls) {
  record(steady);
  const auto batched = [](int call) { return kStepNs * (call % 50 == 0 ? 10 : 0.5); };
  EXPECT_EQ(check(batched).verdict, kImproved);
}

TEST_F(Calls, ANeighboursBurstsFailNothingAndHideNoStall) {
  record(steady);
  noise = [&] { return random.normal() > 1.1 ? 1.8 : 1.0; };
  for (int run = 0; run < 5; ++run) {
    const CaseResult result = check(steady);
    EXPECT_FALSE(result.find(metric::kStartupTime)->fails());
    EXPECT_FALSE(has_remark(result.cause, Remark::kStalls));
  }
  EXPECT_TRUE(fails_by(check(stalling(200, 60 * kStepNs)), metric::kMeanTime));
}

TEST_F(Calls, RunsThatFillHalfOfEveryPassMeetOnlyByChance) {
  record(steady);
  stored->time.probes.shares = {{series::kMemory, 1}};
  burst = 2.5;
  // Of the step, only the first pass is disturbed, and in each process at other calls.
  const auto with_runs = [&](const CallCost& cost) -> CallCost {
    return [&, cost, is_slow = false](int call) mutable {
      is_slow = call % 16 == 0 ? random.normal() > 0.2 : is_slow;
      return cost(call) + (is_slow && call > 64 && call <= 1024 ? 3 * kStepNs : 0);
    };
  };
  std::vector<Process> recorded{run_process(with_runs(steady))};
  while (may_share_stalls_by_chance(recorded, 0.1)) {
    recorded.push_back(run_process(with_runs(steady)));
  }
  EXPECT_GT(recorded.size(), 3);
  EXPECT_LT(summarise_calls(recorded, 0.1).value().sure_share, 0.05);
  EXPECT_FALSE(may_share_stalls_by_chance(std::vector(3, run_process(stalling(32, 5e6))), 0.1));
  for (int trial = 0; trial < 10; ++trial) {
    const CaseResult result = check(with_runs(steady));
    EXPECT_EQ(result.verdict, kPass) << describe_case(result);
    EXPECT_TRUE(fails_by(check(with_runs(stalling(32, 5e6))), metric::kMeanTime));
  }
  EXPECT_TRUE(
      fails_by(check([&](int /*call*/) { return kStepNs * (random.normal() > 2 ? 20 : 1); }),
               metric::kMeanTime));
}

TEST_F(Calls, RandomRunsOfAStepThatIsBoundByMemoryCountBeyondWhatNeighboursAreSeenToDo) {
  record(steady);
  stored->time.probes.shares = {{series::kMemory, 1}};
  const auto with_runs = [&](double factor) -> CallCost {
    return [&, factor, is_slow = false](int call) mutable {
      is_slow = call % 8 == 0 ? random.uniform() < 0.1 : is_slow;
      return kStepNs * (is_slow && call > 64 ? factor : 1);
    };
  };
  EXPECT_TRUE(fails_by(check(with_runs(4)), metric::kMeanTime));
  burst = 2.5;
  EXPECT_EQ(check(with_runs(4)).verdict, kPass);
  EXPECT_TRUE(fails_by(check(with_runs(8)), metric::kMeanTime));
}

TEST_F(Calls, ANoisyRecordingHidesNoStall) {
  noise = [&] { return random.uniform() < 0.1 ? 4.0 : 1.0; };
  EXPECT_GT(record(steady).call_summary.value().stall_shares.front(), 0.2);
  noise = [] { return 1.0; };
  EXPECT_EQ(check(steady).verdict, kPass);
  EXPECT_TRUE(fails_by(check(stalling(200, 60 * kStepNs)), metric::kMeanTime));
}

TEST_F(Calls, OnlyGrossGrowthOfTheStartUpFails) {
  record(steady);
  const CaseResult result = check(starting(12, 40e6));
  ASSERT_TRUE(fails_by(result, metric::kStartupTime));
  EXPECT_NEAR(result.find(metric::kStartupTime)->current, 480e6, 1e6);
  EXPECT_TRUE(mentions(describe(result.cause.front()), {"first calls", "before_each"}));
  EXPECT_EQ(check(starting(200, 40e6)).verdict, kRegressed);
  EXPECT_TRUE(fails_by(check(starting(1030, 1e6)), metric::kStartupTime));
  EXPECT_EQ(check(starting(1, 4e6)).verdict, kPass);

  record(starting(1, 3.5e6));
  EXPECT_EQ(check(starting(1, 12e6)).verdict, kPass);
  EXPECT_TRUE(fails_by(check(starting(1, 30e6)), metric::kStartupTime));

  record(starting(1, 50e6));
  EXPECT_TRUE(fails_by(check(starting(1, 100e6)), metric::kStartupTime));
  EXPECT_EQ(check(starting(1, 70e6)).verdict, kPass);
  EXPECT_EQ(check(starting(1, 1e6)).verdict, kImproved);
  machine = 1.5;
  EXPECT_TRUE(fails_by(check(starting(1, 100e6 / machine)), metric::kStartupTime));
  machine = 1.7;
  EXPECT_EQ(check(starting(1, 50e6)).verdict, kPass);
}

TEST(StartUp, OfASlowStepHasNotImprovedByTheScatterOfOneCall) {
  const auto verdict_after = [](double startup_ns) {
    const Metric time{.name = metric::kTime, .baseline = 2e9, .current = 2e9};
    return judge_startup({.before = {.startup_ns = startup_ns},
                          .now = {},
                          .processes = 2,
                          .time = time,
                          .threshold = 0.1})
        .metric.verdict;
  };
  EXPECT_EQ(verdict_after(70e6), kPass);
  EXPECT_EQ(verdict_after(2e9), kImproved);
}

TEST_F(Calls, ABaselineThatLacksThemFailsNothingByThem) {
  record(steady);
  stored->call_summary.reset();
  const CaseResult result =
      check([](int call) { return stalling(32, 5e6)(call) + (call == 1 ? 1e9 : 0); });
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_NEAR(result.find(metric::kMeanTime)->current, 1.84 * kStepNs, 0.01 * kStepNs);
}

TEST_F(Calls, AStepThatSlowsIsToldSoAndFailsOnlyIfThatIsNew) {
  const CallCost growing = [](int call) { return kStepNs * (1 + call / 500.0); };
  record(steady);
  const CaseResult newly = check(growing);
  EXPECT_EQ(newly.verdict, kRegressed);
  EXPECT_TRUE(
      mentions(join(describe(newly.notes), "\n"), {"slows from call to call", "before_each"}));

  EXPECT_TRUE(record(growing).call_summary.value().slows);
  const CaseResult still = check(growing);
  EXPECT_EQ(still.verdict, kInconclusive);
  EXPECT_EQ(still.processes, 3);
  EXPECT_TRUE(mentions(join(describe(still.notes), "\n"), {"slows from call to call"}));
}

TEST_F(Calls, AMachineThatChangesSpeedOnceIsNoSlowingStep) {
  const Baseline baseline = record([](int call) { return kStepNs * (call > 900 ? 1.7 : 1); });
  EXPECT_FALSE(baseline.call_summary.value().slows);
  EXPECT_EQ(baseline.call_summary.value().stall_shares, std::vector<double>(3));
}

TEST_F(Calls, WorkThatVariesIsToldSoAndIsNeverCleared) {
  operators = [count = 10]() mutable { return count += 5; };
  EXPECT_TRUE(record(steady).call_summary.value().work_varies);
  const CaseResult result = check(steady);
  EXPECT_EQ(result.verdict, kInconclusive);
  EXPECT_TRUE(
      mentions(join(describe(result.notes), "\n"), {"the work varies", "operators from 30 to 40"}));
}

TEST_F(Calls, ThroughputFollowsTheMean) {
  record(steady);
  CaseInfo info;
  info.items = 185;
  info.bytes = 185 * 1024;
  EXPECT_NEAR(check(steady, info).find(metric::kItemRate)->current, 1e6, 1e3);
  const CaseResult stalled = check(stalling(100, 100 * kStepNs), info);
  EXPECT_NEAR(stalled.find(metric::kByteRate)->current, 512e6, 5e6);
  EXPECT_NEAR(stalled.find(metric::kByteRate)->ratio.value(), 0.5, 0.01);
}

TEST_F(Calls, AWorseStallOrStartUpNeedsAReasonWhichAComparisonHonours) {
  const Baseline before = record(steady);
  const CallCost worse = [](int call) { return stalling(32, 5e6)(call) + (call == 1 ? 1e9 : 0); };
  Baseline now = record(worse);
  EXPECT_EQ(failures_of({.metrics = compare_baselines(before, before, {})}), "");
  EXPECT_EQ(failures_of({.metrics = compare_baselines(before, now, {})}), "mean_time startup_time");
  Snapshot base;
  Snapshot head;
  put(base, before);
  for (const bool explained : {false, true}) {
    now.reason = explained ? "it logs" : "";
    put(head, now);
    const auto compare = [&](const CallCost& cost) {
      const Evidence blank{.against = Against::kBaseBuild,
                           .accepted = find_accepted(base, head, now.id, now.environment, {}),
                           .outline = outline_of(now)};
      return failures_of(judge_with(blank, [&](Evidence& evidence, Need /*any*/) {
        for (Process* const process : {&evidence.others.emplace_back(run_process(steady)),
                                       &evidence.processes.emplace_back(run_process(cost))}) {
          std::swap(process->paired, process->controlled);
        }
      }));
    };
    EXPECT_EQ(compare(worse), explained ? "" : "mean_time startup_time");
    EXPECT_EQ(compare(stalling(32, 8e6)), metric::kMeanTime);
  }
}

}  // namespace
}  // namespace perfgate
