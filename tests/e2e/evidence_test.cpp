// `--evidence-dir`, and `perfgate judge` with nothing else at hand.

#include "io/codec.h"
#include "io/files.h"
#include "sandbox.h"
#include "support/expect.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

class E2eEvidence : public testing::Test {
 protected:
  E2eEvidence() { box.variables["PERFGATE_EVIDENCE_DIR"] = folder; }

  /// Judges all the evidence, which must give what `live` did, and deletes it.
  void expect_the_same_again(const Outcome& live) {
    Words command{"judge", "--json", box.folder() / "again.json"};
    for (const std::string& name : list_folder(folder)) {
      command.push_back(folder / name);
      const std::string text = read_file(folder / name, kMaxJsonBytes);
      EXPECT_FALSE(mentions(text, {box.folder().native()}));
      EXPECT_FALSE(mentions(text, {fs::path(FIXTURE_BINARY).parent_path().native()}));
    }
    ASSERT_EQ(command.size(), 3 + live.cases.size());
    EXPECT_TRUE(box.cli(command).exited(live.code));
    for (const CaseResult& again : read_results(box.folder() / "again.json")) {
      CaseResult first = live.at(again.name);
      for (Metric& metric : first.metrics) {
        metric.growth.reset();  // It is only for the history.
      }
      EXPECT_EQ(again.verdict, first.verdict);
      EXPECT_EQ(again.processes, first.processes);
      EXPECT_EQ(encode(again.metrics).to_line(), encode(first.metrics).to_line());
    }
    fs::remove_all(folder);
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
  fs::path folder = box.folder() / "evidence";
};

TEST_F(E2eEvidence, ACheckAndAComparisonAreJudgedAlikeWithNoBinaryOrBaseline) {
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  fs::remove_all(folder);
  box.variables["E2E_CHANGES"] = "extra";
  const Outcome checked = box.ctest("Step.Memory");
  box.variables.erase("E2E_CHANGES");
  ASSERT_TRUE(checked.gave("Step.Memory", Verdict::kRegressed));
  fs::remove_all(box.baselines());
  expect_the_same_again({kExitRegressed, checked.output, checked.cases});
  EXPECT_TRUE(mentions(box.output(), {"+1 aten::clone", "decided by: "}));

  const fs::path slower = box.folder() / "slower";
  fs::create_symlink(FIXTURE_BINARY, slower);
  const Outcome compared =
      box.cli({"compare", FIXTURE_BINARY, slower, "--filter", "Step.Time", "--without", "stacks"});
  ASSERT_TRUE(compared.gave("Step.Time", Verdict::kRegressed));
  fs::remove(slower);
  expect_the_same_again(compared);
}

TEST(E2eJudge, TakesAsManyProcessesAsAreAskedForAndRefusesOtherFiles) {
  Sandbox box{STAND_IN, FIXTURE_LIST};
  ASSERT_TRUE(box.perfgate("record", "*").exited(0));
  EXPECT_EQ(box.perfgate("check", "*").cases.at(0).processes, 1);
  EXPECT_EQ(
      box.perfgate("check", "*", {"--min-processes", "5", "--budget", "600"}).cases.at(0).processes,
      5);
  EXPECT_TRUE(box.perfgate("check", "*", {"--min-processes", "97"}).says("from 1 to 96"));

  const Outcome refused = box.cli({"judge", box.baseline("Suite.Case0")});
  EXPECT_TRUE(refused.exited(kExitError));
  EXPECT_TRUE(refused.says("no evidence"));
}

}  // namespace
}  // namespace perfgate::e2e
