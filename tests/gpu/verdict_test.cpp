// The gate's verdicts on a card that behaves.

#include <unistd.h>

#include "on_mock.h"
#include "store/evidence_file.h"

namespace perfgate::e2e {
namespace {

using MockVerdict = OnMock;

TEST_F(MockVerdict, AnOwnKernelTenPercentSlowerFailsByPairsBehindItsLaunches) {
  ASSERT_TRUE(record(kLaunches).exited(0));
  const Outcome slower = check_slower(kLaunches);
  expect_slower(slower, kLaunches, kOwnKernel);
  EXPECT_TRUE(slower.says("pairs with the reference build"));
  EXPECT_NEAR(slower.metric(kLaunches, metric::kTime).ratio.value(), 1, 0.005);
  EXPECT_NEAR(slower.metric(kLaunches, metric::kHostTime).ratio.value(), 1, 0.005);
}

TEST_F(MockVerdict, CopiesWithMovedCodeStillLaunchTheirKernels) {
  ASSERT_TRUE(record(kAlone).exited(0));
  const std::filesystem::path folder = box.folder() / "evidence";
  expect_slower(box.cli({"check", other_build(), "--filter", kAlone, "--evidence-dir", folder}),
                kAlone, kOwnKernel);
  const Process last = read_evidence(*std::filesystem::directory_iterator(folder)).processes.back();
  EXPECT_TRUE(last.is_moved);
  EXPECT_FALSE(last.paired.kernel_rounds.empty());
}

TEST_F(MockVerdict, AStockKernelTenPercentSlowerFailsAgainstItsReplayUnderCtest) {
  ASSERT_TRUE(record(kStock).exited(0));
  EXPECT_TRUE(box.ctest(kStock).ctest_shows(kStock, "Passed"));
  box.variables["E2E_CHANGES"] = "slower";
  const Outcome slower = box.ctest(kStock);
  EXPECT_TRUE(slower.ctest_shows(kStock, "Failed"));
  EXPECT_TRUE(slower.says("control: replay 100%"));
  expect_slower(slower, kStock, "neg_kernel");
  EXPECT_EQ(slower.metric(kStock, metric::kTime).verdict, Verdict::kPass);
}

TEST_F(MockVerdict, AModelFileWhoseKernelIsTenPercentSlowerFailsByPairsAndIsNamed) {
  const std::string name = "Model.FromAFile";
  write_file_atomically(box.folder() / "model", "100");
  box.variables.erase("PERFGATE_WITHOUT");  // The sampler must bear a driver's threads and waits.
  ASSERT_TRUE(box.perfgate("record", name, {"--budget", "0.001"}).exited(0));
  const Outcome same = box.perfgate("check", name);
  EXPECT_TRUE(same.gave(name, Verdict::kPass));
  EXPECT_EQ(same.metric(name, metric::kKernelTime).ratio, 1);

  write_file_atomically(box.folder() / "model", "110");
  const Outcome slower = box.perfgate("check", name);
  EXPECT_TRUE(slower.says("pairs with the reference build"));
  EXPECT_NEAR(slower.metric(name, metric::kKernelTime).ratio.value(), 1.1, 0.005);
  EXPECT_EQ(slower.cause(name), "the file model has changed");
}

TEST_F(MockVerdict, TwoBuildsAreComparedByTheirKernels) {
  expect_slower(box.cli({"compare", FIXTURE_BINARY, other_build(), "--filter", kLaunches}),
                kLaunches, kOwnKernel);
}

TEST_F(MockVerdict, CalibrationCatchesItsSlowerKernelAndNothingElse) {
  ASSERT_TRUE(record(kStock).exited(0));
  const Calibration tally =
      box.perfgate("calibrate", kStock, {"--runs", "1"}).at(kStock).calibration.value();
  EXPECT_EQ(tally.caught, 1);
  EXPECT_EQ(tally.false_alarms + tally.inconclusive, 0);
}

TEST_F(MockVerdict, TheHeapOfABackwardPassIsTheSameWhicheverThreadIsAhead) {
  const std::string name = "Tensors.Backward";
  box.variables.erase("PERFGATE_STRICT");
  const Outcome usual = box.perfgate("check", name);
  box.variables["E2E_CHANGES"] = "behind";
  const Outcome behind = box.perfgate("check", name);
  EXPECT_TRUE(behind.gave(name, Verdict::kNoBaseline));
  EXPECT_NEAR(behind.metric(name, metric::kHeapMemory).current,
              usual.metric(name, metric::kHeapMemory).current, 1024);
  EXPECT_NEAR(behind.metric(name, "total_heap_memory").current,
              usual.metric(name, "total_heap_memory").current, 16384);
}

TEST_F(MockVerdict, AGradientThatAutogradsThreadFreesLateIsNotCountedTwice) {
  const std::string name = "Tensors.Gradient";
  box.variables["E2E_CHANGES"] = "late";
  EXPECT_NEAR(box.perfgate("check", name).metric(name, metric::kTotalMemory).current, 12 << 20,
              1 << 20);
}

TEST_F(MockVerdict, ARecordingThatOverlapsItsStartsWaitsForTheCardOnlyToMeasure) {
  Descriptor card = lock_path(box.folder() / ("perfgate-" + make_cuda_device(0)->id() + ".lock"));
  Child recording = box.start({CLI_PROGRAM, "record", FIXTURE_BINARY, "--filter", "Tensors.InOrder",
                               "--missing", "--overlap-starts"});
  const std::filesystem::path set_ups = box.folder() / "order";
  for (int tick = 0; tick < 1200 && !exists(set_ups); ++tick) {
    usleep(100'000);
  }
  sleep(2);  // Time enough for a second process, if the first did not wait.
  EXPECT_EQ(read_file(set_ups, 100), "w");
  card = Descriptor();
  EXPECT_EQ(recording.wait(), 0);
  EXPECT_EQ(read_file(set_ups, 100), "wwwwww");  // Three, and a plain one after each.
}

TEST_F(MockVerdict, ItsBaselinesAreNeverWrittenWhereTheyWouldBeCommitted) {
  ASSERT_TRUE(record(kAlone).exited(0));
  EXPECT_EQ(box.baseline(kAlone).parent_path().parent_path(), box.baselines() / "local");
}

}  // namespace
}  // namespace perfgate::e2e
