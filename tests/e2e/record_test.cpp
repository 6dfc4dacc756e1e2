// What `perfgate record` writes, leaves alone and deletes.

#include "io/files.h"
#include "io/text.h"
#include "model/baseline.h"
#include "sandbox.h"
#include "store/baseline_file.h"
#include "support/expect.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

class E2eRecord : public testing::Test {
 protected:
  /// Makes a test's baseline look as if it had been recorded where `member` differs.
  fs::path move_elsewhere(const std::string& test, std::string Environment::* member,
                          const std::string& value) {
    const fs::path old_path = box.baseline(test);
    Baseline baseline = read_baseline(old_path);
    baseline.environment.*member = value;
    fs::path path = box.baselines() / environment_key(baseline.environment) / old_path.filename();
    write_baseline(path, baseline);
    fs::remove_all(old_path.parent_path());
    return path;
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eRecord, UnchangedCasesStayByteForByteAndBetterOnesNeedNoReason) {
  box.variables["E2E_CHANGES"] = "extra";
  ASSERT_EQ(box.perfgate("record", "Step.Memory").at("Step.Memory").change, Change::kAdded);
  const auto before = box.stored();

  const Outcome again = box.perfgate("record", "Step.Memory", {"--reason", "another case's"});
  EXPECT_EQ(again.at("Step.Memory").change, Change::kUnchanged);
  EXPECT_TRUE(box.perfgate("record", "Step.Memory:Ordinary.Passes", {"--missing"}).exited(0));
  EXPECT_EQ(box.stored(), before);

  box.variables.erase("E2E_CHANGES");
  const Outcome better = box.perfgate("record", "Step.Memory");
  EXPECT_TRUE(better.gave("Step.Memory", Verdict::kImproved));
  EXPECT_TRUE(better.says("512 KiB -> 256 KiB"));
  EXPECT_EQ(read_baseline(box.baseline("Step.Memory")).memory.peak_bytes, 256 * 1024);
}

TEST_F(E2eRecord, ACaseCanDoWithoutTheReplay) {
  ASSERT_TRUE(box.perfgate("record", "Control.Optional").exited(0));
  EXPECT_TRUE(read_baseline(box.baseline("Control.Optional")).time.replay);

  box.variables["E2E_CHANGES"] = "unreplayed";
  const std::string control = box.perfgate("check", "Control.Optional").control("Control.Optional");
  EXPECT_NE(control.find("probe"), std::string::npos);
  EXPECT_EQ(control.find("replay"), std::string::npos);
  fs::remove(box.baseline("Control.Optional"));
  ASSERT_TRUE(box.perfgate("record", "Control.Optional").exited(0));
  EXPECT_FALSE(read_baseline(box.baseline("Control.Optional")).time.replay);
}

TEST_F(E2eRecord, AnOlderFileThatMayHoldDataIsRewrittenThoughNothingChanged) {
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  const fs::path path = box.baseline("Step.Memory");
  Baseline older = read_baseline(path);
  older.trace.scrubbed = false;
  older.trace.inputs.at(0).high = 31337;
  older.trace_hash = hash_trace(older.trace);
  write_baseline(path, older);

  EXPECT_EQ(box.perfgate("record", "Step.Memory").at("Step.Memory").change, Change::kUpdated);
  EXPECT_EQ(read_baseline(path).trace.inputs.at(0).high, 1);
  EXPECT_EQ(box.perfgate("record", "Step.Memory").at("Step.Memory").change, Change::kUnchanged);
}

TEST_F(E2eRecord, ASettingThatCannotBePutBackIsNamedAndTheReplayIsNoControl) {
  ASSERT_TRUE(box.perfgate("record", "Control.Optional").exited(0));
  box.variables["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = "7";
  const CaseResult result = box.perfgate("check", "Control.Optional").cases.at(0);
  EXPECT_EQ(describe(result.control.value()).find("replay"), std::string::npos);
  EXPECT_TRUE(mentions(join(describe(result.notes), "\n"),
                       {"ONEDNN_PRIMITIVE_CACHE_CAPACITY=7", "cannot be put back"}));
}

TEST_F(E2eRecord, PruningTakesOnlyThisBinarysOrphansAndOnlyOnRequest) {
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  const fs::path kept = box.baseline("Step.Memory");
  const auto add = [&](const std::string& test, const std::string& binary) {
    Baseline baseline = read_baseline(kept);
    baseline.id.test = test;
    baseline.binary = binary;
    fs::path path = kept.parent_path() / (test + ".json");
    write_baseline(path, baseline);
    return path;
  };
  const std::string own_name = fs::path(FIXTURE_BINARY).filename();
  const fs::path orphan = add("Deleted.Test", own_name);
  add("Step.Leak", own_name);  // Filtered out below.
  add("Foreign.Test", "another_binary");
  auto expected = box.stored();

  EXPECT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  EXPECT_EQ(box.stored(), expected);

  EXPECT_EQ(box.perfgate("record", "Step.Memory", {"--prune"}).at("Deleted.Test").change,
            Change::kPruned);
  expected.erase(orphan);
  EXPECT_EQ(box.stored(), expected);
}

TEST_F(E2eRecord, ALaptopRecordsLocallyWhileTheCommittedCountsStillBind) {
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  const fs::path committed = move_elsewhere("Step.Memory", &Environment::cpu, "Runner");
  write_file_atomically(box.baselines() / "perfgate.json",
                        R"({"schema_version": 1, "environments": ["*-runner-*"]})");
  const auto before = box.stored();

  box.variables["E2E_CHANGES"] = "extra";
  EXPECT_TRUE(box.perfgate("record", "Step.Memory", {"--missing"}).exited(kExitRegressed));
  EXPECT_EQ(box.stored(), before);

  box.variables.erase("E2E_CHANGES");
  const Outcome recorded = box.perfgate("record", "Step.Memory", {"--missing"});
  EXPECT_TRUE(recorded.says("into the ignored local folder"));
  const fs::path local = box.baselines() / "local";
  EXPECT_TRUE(fs::exists(local / recorded.at("Step.Memory").environment / committed.filename()));
  EXPECT_EQ(box.stored().at(local / ".gitignore"), "*\n");
  EXPECT_EQ(box.stored().size(), before.size() + 2);
  EXPECT_TRUE(box.perfgate("check", "Step.Memory").gave("Step.Memory", Verdict::kPass));

  Baseline leaner = read_baseline(committed);
  leaner.memory.peak_bytes /= 2;
  write_baseline(committed, leaner);
  EXPECT_TRUE(box.perfgate("check", "Step.Memory").gave("Step.Memory", Verdict::kRegressed));
}

TEST_F(E2eRecord, ANewLibTorchIsHeldAgainstItsPredecessor) {
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  const fs::path predecessor = move_elsewhere("Step.Memory", &Environment::torch, "2.0.0");
  const auto before = box.stored();

  box.variables["E2E_CHANGES"] = "extra";
  const Outcome refused = box.perfgate("record", "Step.Memory");
  EXPECT_TRUE(refused.exited(kExitRegressed));
  EXPECT_TRUE(refused.says("compared with " + predecessor.parent_path().filename().string()));
  EXPECT_EQ(box.stored(), before);

  const Outcome accepted = box.perfgate("record", "Step.Memory", {"--reason", "the upgrade"});
  EXPECT_EQ(accepted.at("Step.Memory").change, Change::kAdded);
  EXPECT_EQ(box.stored().size(), 2);
  EXPECT_EQ(box.stored().at(predecessor), before.at(predecessor));
}

}  // namespace
}  // namespace perfgate::e2e
