// What a test may do besides measuring. The cases are in plain_cases.cpp.

#include <chrono>
#include <future>

#include "io/files.h"
#include "one_case.h"

namespace perfgate::e2e {
namespace {

using namespace std::chrono_literals;
using enum Verdict;
using E2ePlain = OneCase;

TEST_F(E2ePlain, EveryFaultIsAnErrorAndTheOtherCasesStillRun) {
  const Outcome outcome = box.perfgate("check", "Fault.*");
  EXPECT_TRUE(outcome.exited(kExitError));
  for (const auto& [name, message] :
       std::map<std::string, std::string>{{"Throws", "the step threw: no such layer"},
                                          {"Crashes", "crashed (signal 11"},
                                          {"IsKilledAsIfOutOfMemory", "out of memory"},
                                          {"Hangs", "hung: no answer within 0.5 s"},
                                          {"Floods", "flooded its output"},
                                          {"FloodsAndThenPasses", "flooded its output"},
                                          {"ExitsQuietly", "exited with code 0 and gave no result"},
                                          {"HasBadOptions", "Options::threshold_percent"},
                                          {"FailsAfterItsCase", "wrong answer"},
                                          {"ComesBeforeASoundCase [broken]", "no such layer"}}) {
    EXPECT_TRUE(outcome.gave("Fault." + name, Verdict::kError, message)) << name;
  }
  EXPECT_TRUE(outcome.gave("Fault.ComesBeforeASoundCase [sound]", Verdict::kNoBaseline));
  EXPECT_LT(outcome.output.size(), 20000);
  EXPECT_FALSE(outcome.says("\x1b"));
  EXPECT_FALSE(outcome.says("SKIPPED ]"));
}

TEST_F(E2ePlain, OrdinaryTestsMustPassButAreNoCases) {
  const Outcome both = box.perfgate("check", "Ordinary.*");
  EXPECT_EQ(both.cases.size(), 1);
  EXPECT_TRUE(both.gave("Ordinary.Fails", Verdict::kError, "wrong answer"));

  const Outcome passing = box.perfgate("check", "Ordinary.Passes");
  EXPECT_TRUE(passing.exited(kExitError));
  EXPECT_TRUE(passing.says("none of the selected tests has a perf case"));
}

TEST_F(E2ePlain, WaitingForABusyDeviceIsNoHang) {
  std::future<Outcome> job;
  {
    const Descriptor lock = lock_path(box.folder() / "perfgate-cpu.lock");
    job = std::async(std::launch::async,
                     [&] { return box.perfgate("check", "Fading.Case", {"--timeout", "6"}); });
    while (box.output().find("Waiting for another job") == std::string::npos) {
      ASSERT_EQ(job.wait_for(50ms), std::future_status::timeout) << box.output();
    }
    EXPECT_EQ(job.wait_for(6500ms), std::future_status::timeout);
  }
  EXPECT_TRUE(job.get().gave("Fading.Case", Verdict::kNoBaseline));
}

TEST_F(E2ePlain, AnOverheadOverItsLimitFailsWithoutABaseline) {
  const Outcome within = box.perfgate("check", "Twin.Limited");
  EXPECT_TRUE(within.exited(0));
  EXPECT_EQ(within.metric("Twin.Limited", metric::kOverhead).verdict, Verdict::kPass);

  box.variables["E2E_CHANGES"] = "slower";
  const Outcome over = box.perfgate("check", "Twin.Limited");
  EXPECT_TRUE(over.exited(kExitRegressed));
  EXPECT_TRUE(over.says("overhead regressed"));
  EXPECT_TRUE(over.says("recording cannot accept this"));
}

TEST_F(E2ePlain, AStepThatSkipsIsSkippedAndNothingIsStored) {
  box.variables["E2E_CHANGES"] = "skip";
  EXPECT_TRUE(box.perfgate("record", "Ending.StepSkips").exited(0));
  EXPECT_TRUE(box.stored().empty());
  box.variables.erase("E2E_CHANGES");
  record("Ending.StepSkips");
  const auto before = box.stored();
  const Outcome outcome = check_with("skip", {"--strict"});
  EXPECT_TRUE(outcome.exited(kExitUndecided));
  EXPECT_TRUE(outcome.gave(test, kSkipped, "no licence"));
  EXPECT_EQ(outcome.cases.size(), 1);
  box.perfgate("record", test, {"--reason", "any", "--prune"});
  EXPECT_EQ(box.stored(), before);
}

TEST_F(E2ePlain, AStepThatFailsAnExpectationIsAnErrorAtOnce) {
  test = "Ending.StepFails";
  EXPECT_TRUE(check_with("").gave(test, kError, "wrong answer"));
}

TEST_F(E2ePlain, AThreadsafeDeathTestMayFollowAMeasurement) {
  record("Ending.Dies");
  EXPECT_TRUE(check_with("").gave(test, kPass));
  EXPECT_TRUE(box.run({FIXTURE_BINARY, "--gtest_filter=" + test}).exited(0));
}

TEST_F(E2ePlain, AComparisonSaysThatTwoProcessesNeedOneLock) {
  const Outcome outcome =
      box.cli({"compare", FIXTURE_BINARY, FIXTURE_BINARY, "--filter", "Setup.HoldsALock"});
  EXPECT_TRUE(outcome.gave("Setup.HoldsALock", kError, "two processes of this test are live"));
}

TEST_F(E2ePlain, RecordKeepsToItsBudgetAndSaysThatSetUpTakesIt) {
  const Outcome outcome = box.perfgate("record", "Setup.IsSlow");
  EXPECT_TRUE(outcome.says("in the test's set-up"));
  EXPECT_EQ(outcome.at("Setup.IsSlow").processes, 3);
}

TEST_F(E2ePlain, ACheckThatWantsMoreProcessesEndsAtItsDeadline) {
  const Outcome outcome = box.perfgate("check", "Setup.IsSlow", {"--min-processes", "40"});
  EXPECT_EQ(outcome.at("Setup.IsSlow").processes, 3);
}

}  // namespace
}  // namespace perfgate::e2e
