// As record_test.cpp, for what needs no tensors.

#include "one_case.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

using E2ePlainRecord = OneCase;

TEST_F(E2ePlainRecord, ATestThatStopsMeasuringFailsUntilItsBaselineIsPruned) {
  ASSERT_TRUE(box.perfgate("record", "Fading.Case").exited(0));

  box.variables["E2E_CHANGES"] = "skipped";
  const Outcome skipped = box.perfgate("check", "Fading.Case");
  EXPECT_TRUE(skipped.exited(0));
  EXPECT_TRUE(skipped.gave("Fading.Case", Verdict::kSkipped, "needs a licence"));
  EXPECT_TRUE(box.perfgate("check", "Fading.Case", {"--strict"}).exited(kExitUndecided));
  EXPECT_TRUE(box.perfgate("record", "Fading.Case", {"--prune"}).exited(0));
  EXPECT_EQ(box.stored().size(), 1);

  box.variables["E2E_CHANGES"] = "unmeasured";
  EXPECT_TRUE(box.perfgate("check", "Fading.Case").gave("Fading.Case", Verdict::kError, "--prune"));
  const Outcome pruned = box.perfgate("record", "Fading.Case", {"--prune"});
  EXPECT_TRUE(pruned.exited(0));
  EXPECT_TRUE(box.stored().empty());
}

TEST_F(E2ePlainRecord, EachLabelOfATestHasItsOwnBaseline) {
  const Outcome recorded = box.perfgate("record", "Labels.*");
  EXPECT_EQ(recorded.at("Labels.Distinct [kept]").change, Change::kAdded);
  EXPECT_EQ(recorded.at("Labels.Distinct [old]").change, Change::kAdded);
  EXPECT_TRUE(recorded.gave("Labels.Same", Verdict::kError, "its own Options::label"));
  EXPECT_EQ(box.stored().size(), 2);

  box.variables["E2E_CHANGES"] = "relabelled";
  const Outcome checked = box.perfgate("check", "Labels.Distinct");
  EXPECT_TRUE(checked.gave("Labels.Distinct [kept]", Verdict::kPass));
  EXPECT_TRUE(checked.gave("Labels.Distinct [new]", Verdict::kNoBaseline));
}

TEST(E2eCacheCurve, IsRecordedAndTellsALostCacheFromASlowdown) {
  Sandbox box{STAND_IN, FIXTURE_LIST};
  const Words more{"--budget", "600"};
  box.variables["STAND_IN_CACHE"] = "1";
  for (const char* const budget : {"0.001", "600"}) {
    std::filesystem::remove_all(box.baselines());
    ASSERT_TRUE(box.perfgate("record", "*", {"--budget", budget}).exited(0));
    EXPECT_EQ(read_baseline(box.baseline("Suite.Case0")).time.cache_curve_ns,
              (std::vector<double>{1000, 2000}));
  }
  box.variables["STAND_IN_TIME"] = "1.5";
  const std::string name = "Suite.Case0 (batch=8)";
  EXPECT_TRUE(box.perfgate("check", "*", more).gave(name, Verdict::kRegressed));
  box.variables["STAND_IN_CACHE"] = "1.5";
  EXPECT_TRUE(box.perfgate("check", "*", more).gave(name, Verdict::kInconclusive));
}

TEST(E2eWarmUp, IsLeftOutOnlyForASlowStepWhoseFirstCallIsLikeTheRest) {
  const auto warm_ups = [](const char* milliseconds, const char* first_calls_excess) {
    Sandbox box{STAND_IN, FIXTURE_LIST};
    const fs::path log = box.folder() / "warm-ups";
    box.variables.insert({{"STAND_IN_TIME", milliseconds},
                          {"STAND_IN_STARTUP", first_calls_excess},
                          {"STAND_IN_WARM_UPS", log}});
    EXPECT_TRUE(box.perfgate("record", "*").exited(0));
    EXPECT_TRUE(box.perfgate("check", "*").exited(0));
    const std::string text = read_file(log, 1 << 20);
    return std::pair{text.find("none") != std::string::npos,
                     text.find("usual") != std::string::npos};
  };
  EXPECT_EQ(warm_ups("1000", "0.05"), std::pair(true, false));
  EXPECT_EQ(warm_ups("1000", "0.5"), std::pair(false, true));
  EXPECT_EQ(warm_ups("10", "0.05"), std::pair(false, true));
}

/// On a program whose times are what a test says. Its baseline is too imprecise to decide +8%.
class E2eUndecided : public testing::Test {
 protected:
  E2eUndecided() {
    EXPECT_TRUE(box.perfgate("record", "*").exited(0));
    path = box.baseline("Suite.Case0");
    older = read_baseline(path);
    older.time.probes.ratios = older.time.replay.value().ratios = {0.9, 1, 1.1};
    box.variables["STAND_IN_TIME"] = "1.08";
    fs::remove_all(box.folder() / "cache");
    older.build.clear();
  }

  Sandbox box{STAND_IN, FIXTURE_LIST};
  fs::path path;
  Baseline older;
};

TEST_F(E2eUndecided, AnOlderFileLosesItsDataAndKeepsItsTimes) {
  older.trace.scrubbed = false;
  older.trace.inputs.push_back({.elements = 1, .high = 31337, .values = {}});
  older.trace_hash = hash_trace(older.trace);
  write_baseline(path, older);
  fs::copy(box.baselines(), box.folder() / "before", fs::copy_options::recursive);

  EXPECT_TRUE(box.perfgate("record", "*").says("inconclusive"));
  EXPECT_EQ(read_file(path, 1 << 20).find("31337"), std::string::npos);
  const Baseline now = read_baseline(path);
  EXPECT_EQ(now.time.step_ns(), older.time.step_ns());
  EXPECT_EQ(now.recorded, older.recorded);
  EXPECT_TRUE(box.perfgate("check", "*", {"--strict"}).exited(kExitUndecided));
  EXPECT_TRUE(box.cli({"review", "before", box.baselines()}).exited(0));
}

TEST_F(E2eUndecided, ANewLibTorchThatMayBeSlowerNeedsAReason) {
  write_baseline(path, older);
  box.variables["STAND_IN_TORCH"] = "9.0.0";
  const Outcome refused = box.perfgate("record", "*");
  EXPECT_TRUE(refused.exited(kExitUndecided));
  EXPECT_TRUE(refused.says("--reason"));
  EXPECT_EQ(box.stored().size(), 1);
  EXPECT_TRUE(box.perfgate("record", "*", {"--reason", "the upgrade"}).exited(0));
  EXPECT_EQ(box.stored().size(), 2);
}

}  // namespace
}  // namespace perfgate::e2e
