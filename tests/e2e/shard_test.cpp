// A run that is split with --shard, and merged by `perfgate report`.

#include <set>

#include "io/text.h"
#include "report/results_output.h"
#include "sandbox.h"

namespace perfgate::e2e {
namespace {

constexpr const char* kTests = "Step.Memory:Sizes/*:KindFixture.Step:Fault.ExitsQuietly";

/// Each case's verdict, and what it rests on apart from times.
std::multiset<std::string> findings(const std::vector<CaseResult>& cases) {
  std::multiset<std::string> lines;
  for (const CaseResult& result : cases) {
    const Metric* const peak = result.find(metric::kPeakMemory);
    lines.insert(fmt::format("{} {} {} {} {} {}", result.name, to_text(result.verdict),
                             result.environment, peak == nullptr ? 0 : peak->current,
                             result.operators.size(), result.params.size()));
  }
  return lines;
}

class E2eShards : public testing::Test {
 protected:
  Outcome shard(const std::string& which, const std::string& filter, bool under_ctest) {
    box.variables["PERFGATE_SHARD"] = which;
    Outcome outcome = under_ctest ? box.ctest(filter) : box.perfgate("check", filter);
    std::filesystem::rename(box.folder() / "results.json", box.folder() / which.substr(0, 1));
    return outcome;
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eShards, TwoShardsMergeToTheCasesOfOneRunUnderCheckAndCtestAlike) {
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  box.variables["E2E_CHANGES"] = "extra";
  const Outcome whole = box.perfgate("check", kTests);
  ASSERT_EQ(whole.cases.size(), 4);
  ASSERT_TRUE(whole.gave("Step.Memory", Verdict::kRegressed));
  EXPECT_EQ(whole.at("Step.Memory").operators.size(), 1);
  EXPECT_EQ(whole.at("Sizes/KindValue.Step/0 (size=100)").params.at("size"), "100");

  EXPECT_FALSE(shard("1/2", kTests, /*under_ctest=*/false).cases.empty());
  EXPECT_FALSE(shard("2/2", kTests, /*under_ctest=*/true).cases.empty());
  const Outcome merged = box.cli({"report", "1", "2", "--json", "results.json"});
  EXPECT_TRUE(merged.exited(whole.code));
  EXPECT_EQ(findings(merged.cases), findings(whole.cases));
  EXPECT_TRUE(box.cli({"report", "2"}).says("shard 1/2 is missing"));
}

TEST_F(E2eShards, AShardWithNoTestPassesAndStillLeavesResults) {
  const std::string test = "Fault.Throws";
  const std::string empty = Shard{1, 2}.holds(test) ? "2/2" : "1/2";
  for (const bool under_ctest : {false, true}) {
    const Outcome outcome = shard(empty, test, under_ctest);
    EXPECT_TRUE(outcome.exited(0));
    EXPECT_TRUE(outcome.cases.empty());
    const auto stored = JsonNode::read_file(box.folder() / empty.substr(0, 1));
    EXPECT_EQ(to_text(decode_results(stored).run.shard.value()), empty);
  }
  EXPECT_TRUE(shard("1/2", "No.Such", /*under_ctest=*/false).exited(kExitError));
  EXPECT_TRUE(box.cli({"report", "1"}).says("did not finish"));
}

}  // namespace
}  // namespace perfgate::e2e
