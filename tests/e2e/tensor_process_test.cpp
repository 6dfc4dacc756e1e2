// What only the kernel counts of a program with LibTorch. The cases are in
// tensor_process_cases.cpp.

#include "io/codec.h"
#include "io/files.h"
#include "process_fixture.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {
namespace {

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

TEST_F(E2eProcess, ATableInAStaticInitialiserFailsAsLoadTime) {
  test = "Paid.Loaded";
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
