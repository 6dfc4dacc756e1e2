#include "judge/costs.h"

#include "judge/worse.h"
#include "support/judging.h"

namespace perfgate {
namespace {

using enum Cost;
using enum Verdict;

constexpr double kMiB = 1 << 20;

/// Starts with processes that pay just what the baseline's did, for a step of 1 ms.
class CostsTest : public testing::Test {
 protected:
  CostsTest() {
    static_cast<Baseline&>(*stored) = sample_baseline();
    now[kCalls] = 64;
    now[kBusyCores] = now[kWorkingThreads] = 1;
    now[kResidentBytes] = 200 * kMiB;
    load(100e6, 300e6);
    record({now});
  }

  static Costs costs_of(const std::vector<Footprint>& footprints) {
    std::vector<Process> processes;
    for (const Footprint& footprint : footprints) {
      processes.emplace_back().footprint = footprint;
    }
    return summarise_costs(processes).value();
  }
  void record(const std::vector<Footprint>& footprints) { stored->costs = costs_of(footprints); }

  void load(double own_ns, double libtorch_ns) {
    now[kLoadNs] = own_ns + libtorch_ns;
    now[kOwnLoadNs] = own_ns;
    now[kOwnLoadShare] = libtorch_ns > 0 ? own_ns / libtorch_ns : 0;
  }

  void record_two_threads() {
    now[kBusyCores] = now[kWorkingThreads] = 2;
    now[kSpeedUp] = 1.9;
    now[kSleeps] = 1;
    record({now});
  }

  /// `vary` may change the footprint of each process, which it gets with its number.
  CaseResult run(const std::function<void(Footprint&, std::size_t)>& vary = {}) {
    Evidence blank = evidence_of(*stored, Baselines(stored), policy);
    blank.accepted = accepted;
    blank.outline.settings = settings;
    return judge_with(blank, [&](Evidence& evidence, Need need) {
      Process process = process_of(*stored, {steady_rounds(slowdown)});
      if (need == Need::kPlainProcess) {
        process.footprint = now;
        if (vary) {
          vary(*process.footprint, evidence.processes.size());
        }
      }
      evidence.processes.push_back(process);
    });
  }

  std::string failures() { return failures_of(run()); }
  Remark::Kind first_cause() { return run().cause.at(0).kind; }

  std::shared_ptr<StoredBaseline> stored = std::make_shared<StoredBaseline>();
  Footprint now;
  double slowdown = 1;
  Policy policy;
  Acceptance accepted;
  GlobalSettings settings;
};

TEST_F(CostsTest, ACleanCaseNeedsOnePlainProcess) {
  int plain = 0;
  EXPECT_EQ(run([&](Footprint& /*any*/, std::size_t /*number*/) { ++plain; }).verdict, kPass);
  EXPECT_EQ(plain, 1);
}

TEST_F(CostsTest, EachFailsJustOverItsLimitOnceSixProcessesAgree) {
  struct Row {
    const char* name;
    Cost cost;
    double passes;
    double fails;
  };
  for (const Row& row : {Row{metric::kCpuTime, kBusyCores, 1.09, 1.11},
                         {metric::kPageFaults, kPageFaults, 99, 101},
                         {metric::kResidentMemory, kResidentBytes, 219 * kMiB, 221 * kMiB}}) {
    const double before = std::exchange(now[row.cost], row.passes);
    EXPECT_EQ(run().verdict, kPass) << row.name;
    now[row.cost] = row.fails;
    EXPECT_EQ(failures(), row.name);
    EXPECT_EQ(run().processes, 6);
    const auto sixth_is_clean = [&](Footprint& one, std::size_t number) {
      one[row.cost] = number == 5 ? before : row.fails;
    };
    EXPECT_EQ(run(sixth_is_clean).verdict, kPass) << row.name;
    now[row.cost] = before;
  }
}

TEST_F(CostsTest, FaultsThatSomeRecordedProcessHadFailNothingAndTheirAbsenceIsNoImprovement) {
  Footprint trimming = now;
  trimming[kPageFaults] = 900;
  record({now, now, trimming});
  EXPECT_EQ(run().verdict, kPass);
  now = trimming;
  EXPECT_EQ(run().verdict, kPass);
  record({trimming});
  now[kPageFaults] = 0;
  EXPECT_EQ(run().verdict, kImproved);
}

TEST_F(CostsTest, ProcessorTimeFailsOnlyForCoresThatBuyNothing) {
  slowdown = 1.2;
  EXPECT_EQ(failures(), metric::kTime);
  EXPECT_NEAR(run().find(metric::kCpuTime)->current, 1.2e6, 1e3);
  now[kBusyCores] = 2;
  slowdown = 0.52;
  EXPECT_EQ(run().verdict, kImproved);
  slowdown = 0.7;
  EXPECT_EQ(failures(), metric::kCpuTime);
}

TEST_F(CostsTest, LoadingIsHeldAgainstLibTorchsOwn) {
  load(2 * 100e6, 2 * 300e6);  // A slower machine.
  EXPECT_EQ(run().verdict, kPass);
  load(100e6, 150e6);  // Only LibTorch was quick.
  EXPECT_EQ(run().verdict, kPass);
  load(2 * 150e6, 2 * 300e6);
  EXPECT_EQ(failures(), metric::kLoadTime);
  EXPECT_NEAR(run().find(metric::kLoadTime)->current, 450e6, 1e6);
}

TEST_F(CostsTest, LoadingWithNoControlFailsOnlyBeyondWhatAMachineDoes) {
  load(400e6, 0);
  record({now});
  load(800e6, 0);
  EXPECT_EQ(run().verdict, kPass);
  load(900e6, 0);
  EXPECT_EQ(failures(), metric::kLoadTime);
}

TEST_F(CostsTest, ABaselineThatLacksThemOnlyShowsThem) {
  stored->costs.reset();
  now[kPageFaults] = 9000;
  policy.strict = true;
  const CaseResult result = run();
  EXPECT_EQ(result.verdict, kPass);
  EXPECT_EQ(result.find(metric::kPageFaults)->current, 9000);
}

TEST_F(CostsTest, AnAdvisoryCaseGatesOnlyItsResidentMemoryAndAnotherDriverNeitherOfItsTwo) {
  now[kBusyCores] = 2;
  now[kPageFaults] = 9000;
  now[kResidentBytes] *= 2;
  policy.advisory = true;
  EXPECT_EQ(failures(), metric::kResidentMemory);
  policy.advisory = false;
  stored->settings["driver"] = "570";
  settings["driver"] = "580";
  EXPECT_EQ(failures(), metric::kCpuTime);
  EXPECT_TRUE(has_remark(run().notes, Remark::kOtherDriver));
}

TEST_F(CostsTest, WhatABranchHasAcceptedPassesAndNoMore) {
  accepted.metrics[metric::kCpuTime].amount = 1;
  now[kBusyCores] = 2;
  EXPECT_EQ(run().verdict, kPass);
  EXPECT_EQ(run().notes.back(), (Remark{Remark::kAccepted, {metric::kCpuTime, ""}, {1e6, 2e6}}));
  now[kBusyCores] = 2.3;
  EXPECT_EQ(failures(), metric::kCpuTime);
}

TEST_F(CostsTest, ABaselineThatPaysMoreIsWorse) {
  Baseline later = *stored;
  now[kResidentBytes] *= 1.2;
  later.costs = costs_of({now});
  EXPECT_EQ(failures_of({.metrics = compare_baselines(*stored, later, policy)}),
            metric::kResidentMemory);
}

TEST_F(CostsTest, MoreCoresAreASpinningThreadOrWorkThatOutlivesTheStep) {
  now[kBusyCores] = 1.5;
  EXPECT_EQ(first_cause(), Remark::kMoreCores);
  now[kLingeringNs] = 400e3;
  EXPECT_EQ(first_cause(), Remark::kOutlivesStep);
  now[kIdleCores] = 0.5;
  EXPECT_EQ(first_cause(), Remark::kSpinning);
}

TEST_F(CostsTest, ASlowerThreadedStepSaysWhatItsThreadsDo) {
  record_two_threads();
  slowdown = 1.5;
  EXPECT_EQ(first_cause(), Remark::kSameWork);  // They gain as much as before.
  now[kSpeedUp] = 1.3;
  EXPECT_EQ(first_cause(), Remark::kContention);
  now[kSleeps] = 2;
  EXPECT_EQ(first_cause(), Remark::kMoreSleeps);
  now[kBusyCores] = now[kWorkingThreads] = 1;
  EXPECT_EQ(run().cause.at(0), (Remark{Remark::kFewerThreads, {}, {2, 1, 2, 1}}));
}

TEST_F(CostsTest, ABlockIsNamedOnlyIfItExplainsTheFaults) {
  now[kPageFaults] = 9216;
  now[kLargestBlockBytes] = 36 * kMiB;
  EXPECT_EQ(run().cause.at(0), (Remark{Remark::kPageFaults, {}, {0, 9216, 36 * kMiB}}));
  now[kLargestBlockBytes] = kMiB;
  EXPECT_EQ(run().cause.at(0), (Remark{Remark::kPageFaults, {}, {0, 9216, 0}}));
}

}  // namespace
}  // namespace perfgate
