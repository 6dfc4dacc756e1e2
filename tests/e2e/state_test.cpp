// What a typical call's time and tensors do not show. The cases are in state_cases.cpp.

#include "io/codec.h"
#include "io/files.h"
#include "one_case.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {
namespace {

using enum Verdict;

class E2eState : public OneCase {
 protected:
  testing::AssertionResult fails_by(const Outcome& outcome, const char* name) const {
    return testing::AssertionResult(outcome.code == kExitRegressed &&
                                    outcome.metric(test, name).fails())
           << outcome.output;
  }

  /// Makes the baseline as release 0.1.0 would have stored it.
  void forget_the_new_metrics() {
    Baseline baseline = read_baseline(box.baseline(test));
    baseline.call_summary.reset();
    Memory& memory = baseline.memory;
    memory.calls = memory.heap_leak_bytes = memory.heap_peak_bytes = std::nullopt;
    write_file_atomically(box.baseline(test), encode(baseline).to_document());
  }
};

TEST_F(E2eState, TheHeapIsCountedOnEveryThread) {
  record("Heap.Step");
  for (const std::string where : {"", " thread"}) {
    const Outcome leak = check_with("malloc" + where);
    EXPECT_TRUE(fails_by(leak, "heap_leak"));
    EXPECT_NEAR(leak.metric(test, "heap_leak").current, 2048, 32);
    EXPECT_TRUE(
        leak.says("of heap is left alive by every step, allocated by keep_forever in e2e_cases"));
    const Outcome peak = check_with("buffer" + where);
    EXPECT_TRUE(fails_by(peak, metric::kHeapMemory));
    EXPECT_NEAR(peak.metric(test, metric::kHeapMemory).current, 1 << 20, 4096);
  }
}

TEST_F(E2eState, ASmallLeakBetweenLargeTensorsDoesNotFillMemory) {
  test = "Heap.Splits";
  EXPECT_TRUE(fails_by(check_with(""), "heap_leak"));
}

TEST_F(E2eState, AGraphThatPilesUpIsAHeapLeakWithOrWithoutABaseline) {
  test = "Heap.Graph";
  EXPECT_EQ(check_with("").metric(test, "heap_leak").current, 0);
  const Outcome outcome = check_with("attached");
  EXPECT_TRUE(fails_by(outcome, "heap_leak"));
  EXPECT_TRUE(outcome.says("libtorch_cpu.so"));
  EXPECT_TRUE(box.perfgate("record", test, {"--reason", "any"}).exited(kExitRegressed));
}

TEST_F(E2eState, NeitherAFullRingNorTensorsUnderTheLeakLimitAreAHeapLeak) {
  record("Heap.Ring:Heap.KeptTensors");
  const Outcome outcome = check_with("");
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_EQ(outcome.metric("Heap.Ring", "heap_leak").current, 0);
}

TEST_F(E2eState, APeakOrLeakOnEveryHundredthCallFails) {
  record("Rare.Memory");
  EXPECT_TRUE(fails_by(check_with("peak"), metric::kPeakMemory));
  EXPECT_TRUE(fails_by(check_with("leak"), "leak"));
}

TEST_F(E2eState, AnEarlierBaselineStaysValidUntilRecordAddsWhatItLacks) {
  record("Rare.Memory");
  forget_the_new_metrics();
  const Outcome outcome = check_with("peak", {"--strict"});
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_TRUE(outcome.metric(test, metric::kHeapMemory).shown_only);
  EXPECT_TRUE(fails_by(check_with("leak"), "leak"));

  box.variables["E2E_CHANGES"] = "peak";
  EXPECT_EQ(box.perfgate("record", test).at(test).change, Change::kUpdated);
  const Baseline renewed = read_baseline(box.baseline(test));
  EXPECT_EQ(renewed.memory.peak_bytes, 64 << 20);
  EXPECT_TRUE(renewed.call_summary && renewed.memory.heap_peak_bytes);
}

TEST_F(E2eState, AGrossStallOrStartUpFailsByBaselineAndByComparison) {
  record("Rare.Time");
  EXPECT_TRUE(fails_by(check_with("stall"), metric::kMeanTime));
  EXPECT_TRUE(fails_by(check_with("start"), metric::kStartupTime));

  box.variables.erase("E2E_CHANGES");
  const auto stalling = box.folder() / "cases-that-stall";
  std::filesystem::copy_file(FIXTURE_BINARY, stalling);
  EXPECT_TRUE(fails_by(box.cli({"compare", FIXTURE_BINARY, stalling, "--filter", test}),
                       metric::kMeanTime));
}

TEST_F(E2eState, BeforeEachPrecedesEveryCallAndIsInNoCountOrTrace) {
  record("State.IsPutBack");
  const Baseline baseline = read_baseline(box.baseline(test));
  EXPECT_EQ(baseline.work.operators, 1);
  EXPECT_FALSE(baseline.profile.contains("aten::cos"));
  const Outcome outcome = check_with("refill", {"--trace-dir", box.folder()});
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_EQ(outcome.metric(test, metric::kPeakMemory).current, 64);
  EXPECT_TRUE(outcome.says("items/s"));
  EXPECT_TRUE(box.run({FIXTURE_BINARY, "--gtest_filter=" + test}).exited(0));
}

TEST_F(E2eState, WorkThatDiffersInEachProcessIsNamedAndNeverCleared) {
  test = "State.RandomShapes";
  EXPECT_TRUE(box.perfgate("record", test).says("the work varies"));
  std::filesystem::remove(box.folder() / "processes");
  const Outcome outcome = check_with("");
  EXPECT_LE(outcome.at(test).verdict, kInconclusive);
  EXPECT_TRUE(outcome.says("the work varies"));
}

TEST_F(E2eState, ResultsAreUnfinishedUntilCtestHasRunItsLastTest) {
  // The second test ends ctest between two cases, so that no case is left open.
  write_file_atomically(box.folder() / "CTestTestfile.cmake", fmt::format(R"(
set(ENV{{PERFGATE_FILTER}} Heap.Step)
include([==[{0}]==])
add_test(Ends sh -c "kill -TERM $PPID")
set(ENV{{PERFGATE_FILTER}} Heap.Ring)
include([==[{0}]==])
set_tests_properties(Ends PROPERTIES DEPENDS Heap.Step)
set_tests_properties(Heap.Ring PROPERTIES DEPENDS Ends)
)",
                                                                          FIXTURE_LIST));
  const auto results = box.folder() / "kept.json";
  box.variables["PERFGATE_JSON"] = results;
  EXPECT_NE(box.ctest("*").code, 0);
  const Outcome report = box.cli({"report", results});
  EXPECT_TRUE(report.exited(kExitError));
  EXPECT_TRUE(report.says("did not finish"));
  EXPECT_TRUE(box.ctest("*", {"--tests-regex", "Heap"}).exited(0));
  EXPECT_TRUE(box.cli({"report", results}).exited(0));
}

TEST_F(E2eState, AScopeIsNamedInACauseAndNotInABaseline) {
  ASSERT_TRUE(box.perfgate("record", "Scoped.Step").exited(0));
  EXPECT_EQ(read_file(box.baseline("Scoped.Step"), 1 << 20).find("Alice"), std::string::npos);
  box.variables["E2E_CHANGES"] = "slower";
  EXPECT_TRUE(box.perfgate("check", "Scoped.Step").says("in the scope row of Alice"));
}

}  // namespace
}  // namespace perfgate::e2e
