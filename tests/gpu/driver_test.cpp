// The gate on a card or a driver that misbehaves as real ones have.

#include "on_mock.h"

namespace perfgate::e2e {
namespace {

using MockDriver = OnMock;

TEST_F(MockDriver, WhatItTakesAtALaunchAndFreesAtAWaitIsNoLeak) {
  behave("launch_bytes=64");
  const Outcome recorded = record(kLaunches);
  EXPECT_TRUE(recorded.gave(kLaunches, Verdict::kPass));
  EXPECT_EQ(recorded.metric(kLaunches, "heap_leak").current, 0);
  EXPECT_GE(recorded.metric(kLaunches, metric::kHeapMemory).current, 200 * 64);
}

TEST_F(MockDriver, WhatItNeverFreesIsALeakAndTheOtherMetricsCanBeRecordedWithoutIt) {
  behave("leaked_bytes=64");
  const Outcome refused = record(kAlone);
  EXPECT_EQ(refused.metric(kAlone, "heap_leak").verdict, Verdict::kRegressed);
  EXPECT_TRUE(box.stored().empty());

  box.variables["PERFGATE_WITHOUT"] = "heap,stacks";
  EXPECT_TRUE(record(kAlone).says("left off, by --without heap,stacks"));
  behave("");
  box.variables.erase("PERFGATE_WITHOUT");
  EXPECT_EQ(box.perfgate("record", kAlone, {"--budget", "0.001"}).at(kAlone).change,
            Change::kUpdated);
  EXPECT_NE(box.stored().at(box.baseline(kAlone)).find("heap_peak_bytes"), std::string::npos);
}

TEST_F(MockDriver, ItsThreadsMappingsAndWaitsFailNothingButTheProgramsOwnDo) {
  const std::string name = "Process.Pays";
  ASSERT_TRUE(record(name).exited(0));
  behave("spinning_thread mapped_bytes=65536");
  const Outcome busy = box.perfgate("check", name);
  EXPECT_TRUE(busy.gave(name, Verdict::kPass));
  EXPECT_NEAR(busy.metric(name, metric::kBusyCores).current, 1, 0.1);
  EXPECT_FALSE(busy.metric(name, metric::kResidentMemory).shown_only);

  box.variables["E2E_CHANGES"] = "polls";
  EXPECT_TRUE(
      box.perfgate("check", name, {"--budget", "0.001"}).metric(name, metric::kCpuTime).fails());
  box.variables["E2E_CHANGES"] = "pins";
  EXPECT_TRUE(box.perfgate("check", name).metric(name, metric::kResourceLeak).fails());
}

TEST_F(MockDriver, LaunchesThatStaySlowerAfterATraceAreInNoTime) {
  behave("traced_launch_factor=1.5");
  ASSERT_TRUE(record(kLaunches).exited(0));
  const Outcome paired = check_rebuilt(kLaunches);
  EXPECT_TRUE(paired.gave(kLaunches, Verdict::kPass));
  EXPECT_TRUE(paired.control(kLaunches).starts_with("pairs"));
  EXPECT_NEAR(paired.at(kLaunches).step_ns.value(), 201 * 5000, 5000);
  EXPECT_NEAR(paired.metric(kLaunches, metric::kBackstop).ratio.value(), 1, 0.01);
}

TEST_F(MockDriver, TracesThatLoseTheirFirstKernelsAreUnharmed) {
  behave("lost_kernels=1");
  ASSERT_TRUE(record(kLaunches).exited(0));
  expect_slower(check_slower(kLaunches), kLaunches, kOwnKernel);
}

// The first two traces of a paired process are the pair's, and the third has its controls.
TEST_F(MockDriver, APairsKernelsAreJudgedThoughOneOfItsTracesIsLost) {
  ASSERT_TRUE(record(kLaunches).exited(0));
  for (const char* lost : {"lost_trace=1", "lost_trace=3"}) {
    behave(lost);
    expect_slower(check_slower(kLaunches), kLaunches, kOwnKernel);
  }
  EXPECT_TRUE(check_rebuilt(kLaunches).gave(kLaunches, Verdict::kPass));
}

TEST_F(MockDriver, WithoutCuptiOnlyALaunchBoundCaseCannotPass) {
  behave("refuses_cupti");
  ASSERT_TRUE(record("OwnKernel.*").exited(0));
  const Outcome blind = box.perfgate("check", "OwnKernel.*");
  EXPECT_TRUE(blind.gave(kAlone, Verdict::kPass));
  EXPECT_TRUE(blind.gave(kLaunches, Verdict::kInconclusive));
  EXPECT_TRUE(blind.says("the driver gives no kernel durations"));
  EXPECT_TRUE(check_slower(kAlone).gave(kAlone, Verdict::kRegressed));
}

TEST_F(MockDriver, ABaselineMadeWithoutCuptiClearsNoLaunchBoundCaseThatIsNotPaired) {
  behave("cupti_crashes");
  EXPECT_TRUE(record(kStock).gave(kStock, Verdict::kError, "CUPTI has crashed"));
  box.variables["PERFGATE_WITHOUT"] = "kernels,stacks";
  ASSERT_TRUE(record(kStock).exited(0));
  behave("");
  box.variables.erase("PERFGATE_WITHOUT");
  EXPECT_TRUE(box.perfgate("check", kStock).gave(kStock, Verdict::kInconclusive));
}

TEST_F(MockDriver, ACardThatIsSlowerThroughoutFailsNothingAndIsNamed) {
  ASSERT_TRUE(record(kAlone).exited(0));
  behave("speed=0.5");
  const Outcome slower = box.perfgate("check", kAlone, {"--threshold", "45%"});
  EXPECT_TRUE(slower.gave(kAlone, Verdict::kPass));
  EXPECT_NE(slower.control(kAlone).find("device"), std::string::npos);  // Probes, not pairs.
  EXPECT_TRUE(slower.says("from 1980 MHz to 990 MHz"));
}

TEST_F(MockDriver, BurstsOfThrottlingAreNeitherStallsNorSlowerKernels) {
  ASSERT_TRUE(record(kStock).exited(0));
  behave("throttled_share=0.3");
  const Outcome throttled = box.perfgate("check", kStock);
  EXPECT_TRUE(throttled.gave(kStock, Verdict::kPass));
  EXPECT_NEAR(throttled.metric(kStock, metric::kMeanTime).ratio.value(), 1, 0.02);
  EXPECT_NEAR(throttled.metric(kStock, metric::kKernelTime).ratio.value(), 1, 0.02);
}

TEST_F(MockDriver, AMisspeltBehaviourIsAnErrorAndNoTestThatProvesNothing) {
  behave("refuse_cupti");
  EXPECT_TRUE(box.perfgate("check", kAlone).says("MOCK_GPU has \"refuse_cupti\""));
}

}  // namespace
}  // namespace perfgate::e2e
