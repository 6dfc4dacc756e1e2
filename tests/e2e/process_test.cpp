// What only the kernel counts. The cases are in process_cases.cpp.

#include "io/codec.h"
#include "io/files.h"
#include "sandbox.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {
namespace {

class E2eProcess : public testing::Test {
 protected:
  Outcome run_with(const std::string& changes, const char* command, const Words& flags = {}) {
    box.variables["E2E_CHANGES"] = changes;
    return box.perfgate(command, test, flags);
  }

  Outcome compare_with(const std::string& change, const char* without = "stacks") {
    const auto copy = box.folder() / ("cases-" + change);
    std::filesystem::copy_file(FIXTURE_BINARY, copy);
    return box.cli({"compare", FIXTURE_BINARY, copy, "--filter", test, "--without", without});
  }

  testing::AssertionResult fails_by(const Outcome& outcome, const char* name,
                                    Remark::Kind first_cause) const {
    return testing::AssertionResult(outcome.code == kExitRegressed &&
                                    outcome.metric(test, name).fails() &&
                                    outcome.at(test).cause.at(0).kind == first_cause)
           << outcome.output;
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
  std::string test;
};

TEST_F(E2eProcess, FaultsOnEveryCallFailAsThoseAndNotAsStartUp) {
  test = "Paid.Temporary";
  ASSERT_TRUE(run_with("", "record").exited(0));
  box.variables["PERFGATE_WITHOUT"] = "stacks";
  const Outcome untuned = run_with("untuned", "check");
  EXPECT_TRUE(fails_by(untuned, metric::kPageFaults, Remark::kPageFaults));
  EXPECT_NEAR(untuned.metric(test, metric::kPageFaults).current, 9217, 8);
  EXPECT_TRUE(untuned.says("more page faults a call, from a 36 MiB block"));

  const Outcome trimmed = run_with("trim", "check");
  EXPECT_TRUE(fails_by(trimmed, metric::kPageFaults, Remark::kPageFaults));
  EXPECT_FALSE(trimmed.metric(test, metric::kStartupTime).fails()) << trimmed.output;

  // As a baseline of an earlier release has it.
  Baseline baseline = read_baseline(box.baseline(test));
  baseline.costs.reset();
  write_file_atomically(box.baseline(test), encode(baseline).to_document());
  const Metric shown = run_with("untuned", "check").metric(test, metric::kPageFaults);
  EXPECT_TRUE(shown.shown_only && !shown.baseline && shown.current > 9000);
}

TEST_F(E2eProcess, GapsInTheHeapFailAsResidentMemory) {
  test = "Paid.Gaps";
  const Outcome outcome = compare_with("gaps");
  EXPECT_TRUE(fails_by(outcome, metric::kResidentMemory, Remark::kResidentGrew));
  EXPECT_FALSE(outcome.metric(test, metric::kHeapMemory).fails());
}

TEST_F(E2eProcess, AWorkerThatPollsFailsAsProcessorTimeAndItsLoopIsNamed) {
  test = "Paid.IdleWorker";
  const Outcome outcome = compare_with("polls", "kernels");
  EXPECT_TRUE(fails_by(outcome, metric::kCpuTime, Remark::kSpinning));
  EXPECT_TRUE(outcome.says("busy cores: 1.0 -> 2.0"));
  EXPECT_TRUE(outcome.says("poll_until"));
}

TEST_F(E2eProcess, AMappingOrAFileThatIsLeftBehindIsALeakAndTheTimeIsStillShown) {
  test = "Paid.Resources";
  EXPECT_EQ(run_with("", "check").metric(test, metric::kResourceLeak).current, 0);
  for (const auto& [change, cause] : {std::pair("half", "the step leaves 32 KiB mapped"),
                                      {"file", "the step leaves 1 descriptor open"}}) {
    const Outcome outcome = run_with(change, "check");
    ASSERT_TRUE(fails_by(outcome, metric::kResourceLeak, Remark::kResourceLeak));
    EXPECT_EQ(outcome.cause(test), cause);
    EXPECT_GT(outcome.metric(test, metric::kTime).current, 0);
  }
}

TEST_F(E2eProcess, ATableInAStaticInitialiserFailsAsLoadTime) {
  test = "Paid.IdleWorker";
  const Outcome outcome = compare_with("table");
  EXPECT_TRUE(fails_by(outcome, metric::kLoadTime, Remark::kLoadGrew));
  EXPECT_NEAR(outcome.at(test).cause.at(0).numbers.at(1), 92 << 20, 2 << 20);
}

TEST_F(E2eProcess, ACompiledModelsWeightsAreCountedAndItsWorkIsNoTotal) {
  test = "Paid.CompiledModel";
  const Outcome outcome = run_with("", "check");
  EXPECT_NEAR(outcome.metric(test, metric::kResidentMemory).current, 24 << 20, 4 << 20);
  EXPECT_TRUE(outcome.metric(test, "flops").at_least);
  EXPECT_TRUE(outcome.metric(test, metric::kTotalMemory).at_least);
  EXPECT_TRUE(outcome.says("AOTInductor"));
}

TEST_F(E2eProcess, ACacheThatLevelsOffIsCountedAndTimedAndIsNoLeak) {
  test = "Paid.Cache";
  const Outcome outcome = run_with("", "check");
  EXPECT_TRUE(outcome.gave(test, Verdict::kNoBaseline));
  EXPECT_NEAR(outcome.metric(test, "total_heap_memory").current, 600 << 16, 1 << 20);
  EXPECT_FALSE(outcome.metric(test, metric::kTime).is_rough());
}

TEST_F(E2eProcess, ALostThreadIsTheFirstCause) {
  test = "Paid.Parallel";
  const Outcome outcome = compare_with("serial");
  test = outcome.cases.at(0).name;
  EXPECT_TRUE(fails_by(outcome, metric::kTime, Remark::kFewerThreads));
}

TEST_F(E2eProcess, ALostInferenceModeIsTheFirstCause) {
  test = "Paid.Inference";
  EXPECT_TRUE(fails_by(compare_with("records", "process"), metric::kPeakMemory, Remark::kAutograd));
}

}  // namespace
}  // namespace perfgate::e2e
