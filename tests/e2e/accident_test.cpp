// Ways in which a gate could pass without having measured what its user thinks.

#include "io/text.h"
#include "sandbox.h"

namespace perfgate::e2e {
namespace {

constexpr const char* kStandInCase = "Suite.Case0 (batch=8)";

class E2eOtherCase : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(box.perfgate("record", "*").exited(0));
    ASSERT_TRUE(strict_check().gave(kStandInCase, Verdict::kPass));
  }

  Outcome strict_check() { return box.perfgate("check", "*", {"--strict"}); }

  Sandbox box{STAND_IN, FIXTURE_LIST};
};

TEST_F(E2eOtherCase, ARenamedTestHasNoBaseline) {
  box.variables["STAND_IN_SUITE"] = "Renamed";
  const Outcome outcome = strict_check();
  EXPECT_TRUE(outcome.exited(kExitUndecided));
  EXPECT_TRUE(outcome.gave("Renamed.Case0 (batch=8)", Verdict::kNoBaseline));
}

TEST_F(E2eOtherCase, ChangedParametersStartANewCaseAndNameTheOldUntilItIsPruned) {
  box.variables["STAND_IN_BATCH"] = "16";
  const Outcome outcome = strict_check();
  EXPECT_TRUE(outcome.exited(kExitUndecided));
  EXPECT_TRUE(outcome.gave("Suite.Case0 (batch=16)", Verdict::kNoBaseline));
  EXPECT_TRUE(outcome.gave(kStandInCase, Verdict::kSkipped, "no longer measures it"));

  const Outcome recorded = box.perfgate("record", "*");
  EXPECT_TRUE(recorded.exited(0));
  EXPECT_TRUE(recorded.gave(kStandInCase, Verdict::kSkipped, "--prune"));
  EXPECT_TRUE(box.perfgate("record", "*", {"--prune"}).exited(0));
  EXPECT_TRUE(strict_check().says("1 case: 1 pass"));
}

TEST_F(E2eOtherCase, ABaselineFromAnotherDeviceLibTorchOrBuildTypeClearsNothing) {
  for (const char* variable : {"STAND_IN_DEVICE", "STAND_IN_TORCH", "STAND_IN_BUILD_TYPE"}) {
    box.variables[variable] = "other";
    const Outcome outcome = strict_check();
    EXPECT_TRUE(outcome.exited(kExitUndecided)) << variable;
    EXPECT_TRUE(outcome.gave(kStandInCase, Verdict::kNoBaseline)) << variable;
    EXPECT_TRUE(outcome.says("no time is stored for " + outcome.at(kStandInCase).environment));
    box.variables.erase(variable);
  }
}

TEST_F(E2eOtherCase, MoreWorkOnAnotherInstructionSetFailsAndSaysHowToDeclareIt) {
  box.variables.insert({{"STAND_IN_KERNELS", "AVX512"}, {"STAND_IN_STEPS", "20"}});
  const Outcome outcome = box.perfgate("check", "*");
  EXPECT_TRUE(outcome.exited(kExitRegressed));
  EXPECT_TRUE(outcome.says("stored with AVX2, and this is AVX512"));
}

TEST_F(E2eOtherCase, AShardOfACompareMayHoldOnlyNewCases) {
  const auto base = box.folder() / "base";
  write_file_atomically(base,
                        fmt::format("#!/bin/sh\nSTAND_IN_TESTS=1 exec '{}' \"$@\"\n", STAND_IN));
  std::filesystem::permissions(base, std::filesystem::perms::owner_all);
  box.variables["STAND_IN_TESTS"] = "8";
  for (const char* shard : {"1/2", "2/2"}) {
    const Outcome outcome = box.cli({"compare", base, STAND_IN, "--shard", shard});
    EXPECT_TRUE(outcome.exited(0));
    EXPECT_FALSE(outcome.cases.empty());
  }
}

class E2eAccident : public testing::Test {
 protected:
  Outcome run_directly(Words flags) {
    flags.insert(flags.begin(), FIXTURE_BINARY);
    return box.run(flags);
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eAccident, DroppingOneOfTwoMeasurementsIsNamedAndFailsWhenStrict) {
  ASSERT_TRUE(box.perfgate("record", "Labels.Distinct").exited(0));
  box.variables["E2E_CHANGES"] = "halved";
  const Outcome lenient = box.ctest("Labels.Distinct");
  EXPECT_TRUE(lenient.ctest_shows("Labels.Distinct", "Skipped"));
  EXPECT_TRUE(lenient.gave("Labels.Distinct [kept]", Verdict::kPass));
  EXPECT_TRUE(lenient.gave("Labels.Distinct [old]", Verdict::kSkipped, "--prune"));

  box.variables["PERFGATE_STRICT"] = "1";
  EXPECT_TRUE(box.perfgate("check", "Labels.Distinct").exited(kExitUndecided));
  EXPECT_TRUE(run_directly({"--gtest_filter=Labels.Distinct"}).exited(1));
}

TEST_F(E2eAccident, AStrictDirectRunFailsAStoredCaseThatItsTestNoLongerReaches) {
  box.variables.insert({{"PERFGATE_STRICT", "1"}, {"E2E_CHANGES", "skipped"}});
  EXPECT_TRUE(run_directly({"--gtest_filter=Fading.Case"}).exited(0));
  box.variables["E2E_CHANGES"] = "";
  ASSERT_TRUE(box.perfgate("record", "Fading.Case").exited(0));
  for (const auto& [change, message] :
       {std::pair{"skipped", "needs a licence"}, {"unmeasured", "measured nothing"}}) {
    box.variables["E2E_CHANGES"] = change;
    box.variables["PERFGATE_STRICT"] = "1";
    const Outcome strict = run_directly({"--gtest_filter=Fading.Case"});
    EXPECT_TRUE(strict.exited(1));
    EXPECT_TRUE(strict.says(message));
    box.variables["PERFGATE_STRICT"] = "0";
    EXPECT_TRUE(run_directly({"--gtest_filter=Fading.Case"}).exited(0));
  }
}

TEST_F(E2eAccident, ADirectRunOfNoTestIsAnError) {
  for (const char* flag : {"--gtest_filter=No.Such", "--gtest_repeat=0"}) {
    const Outcome outcome = run_directly({flag});
    EXPECT_TRUE(outcome.exited(kExitError));
    EXPECT_TRUE(outcome.says("no test ran"));
  }
  EXPECT_TRUE(run_directly({"--gtest_filter=No.Such", "--gtest_list_tests"}).exited(0));
  EXPECT_TRUE(run_directly({"--help"}).exited(0));
}

TEST_F(E2eAccident, TwoBinariesWithATestOfOneNameEachKeepTheirOwnTier) {
  const std::string list =
      "execute_process(COMMAND [==[" CLI_PROGRAM "]==] ctest-list [==[" STAND_IN
      "]==] ${tier} OUTPUT_VARIABLE code)\ncmake_language(EVAL CODE \"${code}\")\n";
  write_file_atomically(box.folder() / "CTestTestfile.cmake",
                        fmt::format("set(tier pre-merge)\n{}set(tier nightly)\n{}", list, list));
  for (const char* tier : {"pre-merge", "nightly"}) {
    EXPECT_TRUE(box.ctest("*", {"--show-only", "--label-regex", tier})
                    .says("Total Tests: 2"));  // With perfgate.finish.
  }
}

}  // namespace
}  // namespace perfgate::e2e
