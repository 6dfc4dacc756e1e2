// The verdicts on cases with LibTorch: of the commands, of ctest, and of a binary that is run
// directly.

#include "sandbox.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {
namespace {

class E2eCheck : public testing::Test {
 protected:
  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eCheck, FixturesParametersAndTypedTestsAreCases) {
  const Outcome outcome = box.perfgate("check", "*Kind*");
  for (const auto& [name, bytes] :
       std::map<std::string, double>{{"KindFixture.Step", 256 * 1024},
                                     {"Sizes/KindValue.Step/0 (size=100)", 400},
                                     {"KindTyped/0.Step", 800}}) {
    EXPECT_EQ(outcome.metric(name, metric::kPeakMemory).current, bytes) << name;
  }
}

TEST_F(E2eCheck, ADirectRunGivesItsVerdictsToGoogleTest) {
  const auto run = [&](const std::string& filter) {
    return box.run({FIXTURE_BINARY, "--gtest_filter=" + filter});
  };
  const Outcome unrecorded = run("Step.Memory");
  EXPECT_TRUE(unrecorded.exited(0));
  EXPECT_TRUE(unrecorded.says("SKIPPED ] Step.Memory"));

  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  EXPECT_TRUE(run("Step.Memory").says("[       OK ] Step.Memory"));

  box.variables["E2E_CHANGES"] = "extra";
  const Outcome worse = run("Step.Memory:Fault.Crashes:Ordinary.Passes");
  EXPECT_TRUE(worse.exited(1));
  EXPECT_TRUE(worse.says("cases.cpp:"));
  EXPECT_TRUE(worse.says("[  FAILED  ] Step.Memory"));
  EXPECT_TRUE(worse.says("[  FAILED  ] Fault.Crashes"));
  EXPECT_TRUE(worse.says("[       OK ] Ordinary.Passes"));
  EXPECT_TRUE(worse.gave("Step.Memory", Verdict::kRegressed));
}

TEST_F(E2eCheck, InheritedGoogleTestVariablesHideNoCase) {
  box.variables.insert({{"GTEST_TOTAL_SHARDS", "2"},
                        {"GTEST_SHARD_INDEX", "1"},
                        {"GTEST_REPEAT", "0"},
                        {"E2E_CHANGES", "leak"}});
  EXPECT_TRUE(box.perfgate("check", "Step.Leak").gave("Step.Leak", Verdict::kRegressed));
}

TEST_F(E2eCheck, AdvisoryTimeIsListedWhileMemoryStillGates) {
  ASSERT_TRUE(box.perfgate("record", "Advisory.Step").exited(0));

  box.variables["E2E_CHANGES"] = "slower";
  const Outcome slower = box.perfgate("check", "Advisory.Step", {"--strict"});
  EXPECT_TRUE(slower.gave("Advisory.Step", Verdict::kPass));
  EXPECT_GT(slower.metric("Advisory.Step", metric::kTime).ratio, 2);
  EXPECT_TRUE(slower.says("Time is advisory in Advisory.Step: it shares a disk"));

  box.variables["E2E_CHANGES"] = "extra";
  EXPECT_TRUE(box.perfgate("check", "Advisory.Step").exited(kExitRegressed));
}

TEST_F(E2eCheck, CompareFindsRegressionsAndTheirCausesWithoutABaseline) {
  const std::filesystem::path changed = box.folder() / "slower-extra";
  create_symlink(FIXTURE_BINARY, changed);
  const Outcome outcome =
      box.cli({"compare", FIXTURE_BINARY, changed, "--filter", "Step.Time:Step.Memory"});
  EXPECT_TRUE(outcome.exited(kExitRegressed));
  EXPECT_TRUE(outcome.gave("Step.Time", Verdict::kRegressed));
  EXPECT_TRUE(outcome.says("time grew outside operators"));
  EXPECT_TRUE(outcome.gave("Step.Memory", Verdict::kRegressed));
  EXPECT_TRUE(outcome.says("+1 aten::clone"));
  EXPECT_TRUE(box.stored().empty());
}

TEST_F(E2eCheck, AnAbsentDeviceIsAnErrorAndNoCpuRun) {
  box.variables["CUDA_VISIBLE_DEVICES"] = "-1";
  const Outcome outcome = box.perfgate("check", "Step.Memory", {"--device", "cuda"});
  EXPECT_TRUE(outcome.exited(kExitError));
  EXPECT_TRUE(outcome.says("the device cuda was asked for"));
  EXPECT_TRUE(outcome.cases.empty());
}

TEST_F(E2eCheck, ATensorThatCannotBeAllocatedIsAnError) {
  const std::string name = "Fault.CannotAllocate";
  EXPECT_TRUE(box.perfgate("check", name).gave(name, Verdict::kError, "can't allocate memory"));
}

TEST_F(E2eCheck, AThreefoldSlowdownFailsUntilItIsRecordedWithAReason) {
  ASSERT_TRUE(box.perfgate("record", "Step.Time").exited(0));
  const auto before = box.stored();

  box.variables["E2E_CHANGES"] = "slower";
  const Outcome slower = box.ctest("Step.Time");
  EXPECT_NE(slower.code, 0);
  EXPECT_TRUE(slower.ctest_shows("Step.Time", "Failed"));
  for (const char* part : {"time regressed: baseline ", ", now ", "threshold 100%",
                           "cause: time grew outside operators", "reproduce: ", "accept: "}) {
    EXPECT_TRUE(slower.says(part));
  }

  const Outcome refused = box.perfgate("record", "Step.Time");
  EXPECT_TRUE(refused.exited(kExitRegressed));
  EXPECT_EQ(refused.at("Step.Time").change, Change::kRefused);
  EXPECT_EQ(box.stored(), before);

  // The very command that the failure offers.
  EXPECT_TRUE(box.run({"sh", "-c", slower.at("Step.Time").record}).exited(0));
  EXPECT_EQ(read_baseline(box.baseline("Step.Time")).reason, "why this is acceptable");
  EXPECT_TRUE(box.ctest("Step.Time").ctest_shows("Step.Time", "Passed"));
}

TEST_F(E2eCheck, AReasonAcceptsAnExtraLiveTensorButNotALeak) {
  const std::string both = "Step.Memory:Step.Leak";
  ASSERT_TRUE(box.perfgate("record", both).exited(0));
  EXPECT_TRUE(box.ctest(both).says("100% tests passed"));
  const auto before = box.stored();

  box.variables["E2E_CHANGES"] = "extra leak";
  const Outcome worse = box.ctest(both);
  EXPECT_TRUE(worse.ctest_shows("Step.Memory", "Failed"));
  EXPECT_TRUE(worse.says("peak_memory regressed: baseline 256 KiB, now 512 KiB"));
  EXPECT_TRUE(worse.says("+1 aten::clone"));
  EXPECT_TRUE(worse.ctest_shows("Step.Leak", "Failed"));
  EXPECT_EQ(worse.metric("Step.Leak", "leak").current, 1024);

  EXPECT_TRUE(box.perfgate("record", "Step.Memory").exited(kExitRegressed));
  EXPECT_EQ(box.stored(), before);

  const Outcome recorded = box.perfgate("record", both, {"--reason", "needs a copy"});
  EXPECT_TRUE(recorded.exited(kExitRegressed));
  EXPECT_EQ(recorded.at("Step.Memory").change, Change::kUpdated);
  EXPECT_EQ(read_baseline(box.baseline("Step.Memory")).reason, "needs a copy");
  EXPECT_EQ(recorded.at("Step.Leak").change, Change::kRefused);
  EXPECT_EQ(box.stored().at(box.baseline("Step.Leak")), before.at(box.baseline("Step.Leak")));

  const Outcome after = box.ctest(both);
  EXPECT_TRUE(after.ctest_shows("Step.Memory", "Passed"));
  EXPECT_TRUE(after.ctest_shows("Step.Leak", "Failed"));
}

TEST_F(E2eCheck, ABinaryThatCannotBeListedFailsUnderItsLabel) {
  box.variables["PERFGATE_DEVICE"] = "cuda:99";
  const Outcome outcome = box.ctest("*", {"--label-regex", "^pre-merge$"});
  EXPECT_NE(outcome.code, 0);
  EXPECT_TRUE(outcome.says("the device cuda:99 was asked for"));
}

}  // namespace
}  // namespace perfgate::e2e
