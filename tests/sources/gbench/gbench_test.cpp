// Unchanged Google Benchmark sources, through the real programs. Times must change severalfold.

#include "sandbox.h"

namespace perfgate::e2e {
namespace {

class GoogleBenchmark : public testing::Test {
 protected:
  GoogleBenchmark() {
    box.variables["PERFGATE_THRESHOLD"] = "200%";
    box.variables["PERFGATE_BUDGET"] = "0.001";
  }

  Outcome check(const std::string& filter) { return box.perfgate("check", filter); }
  void record(const std::string& filter) { ASSERT_TRUE(box.perfgate("record", filter).exited(0)); }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(GoogleBenchmark, EachInstanceIsATestOfCtestUnderItsOwnName) {
  const Outcome listed = box.ctest("*", {"-N"});
  for (const char* name :
       {"BM_Range/32768", "BM_Range/262144", "BM_Named(a+b)/size:64/sign:-1", "BM_Template<double>",
        "Rows/OneForEachIteration", "BM_Manual/manual_time", "BM_Threads/threads:2"}) {
    EXPECT_TRUE(listed.says(fmt::format(": {}\n", name)));
  }
  const std::string name = "BM_Named(a+b)/size:64/sign:-1";
  EXPECT_TRUE(box.ctest("BM_Named*").ctest_shows(name, "Skipped"));
  record(name);
  box.variables["E2E_CHANGES"] = "slower";
  EXPECT_TRUE(box.ctest("BM_Named*").ctest_shows(name, "Failed"));
}

TEST_F(GoogleBenchmark, TheBinaryStillRunsByItselfWithItsOwnFlags) {
  const Outcome run = box.run({FIXTURE_BINARY, "--benchmark_filter=Range/32768|KeepRunning|Threads",
                               "--benchmark_min_time=0.01", "--benchmark_format=json"});
  EXPECT_TRUE(run.exited(0));
  EXPECT_TRUE(run.says("\"own\": 3"));
  EXPECT_TRUE(run.says("BM_KeepRunning/8"));
  EXPECT_FALSE(run.says("error_occurred"));
  EXPECT_FALSE(run.says("perfgate_passes"));
  EXPECT_TRUE(box.run({FIXTURE_BINARY, "--gtest_filter=x"}).says("unrecognized"));
}

TEST_F(GoogleBenchmark, OnlyTheLoopIsTheStepAndItsCountersGiveItsThroughput) {
  box.variables["E2E_CHANGES"] = "setup";
  const Outcome run = check("BM_Range/*:BM_Template*");
  EXPECT_NEAR(run.metric("BM_Range/32768", metric::kHeapMemory).current, 32768, 64);
  EXPECT_NEAR(run.metric("BM_Range/262144", metric::kHeapMemory).current, 262144, 64);
  EXPECT_NEAR(run.metric("BM_Template<double>", metric::kHeapMemory).current, 80000, 64);
  const double items = run.metric("BM_Range/32768", metric::kItemRate).current;
  EXPECT_NEAR(run.metric("BM_Range/32768", metric::kByteRate).current / items, 2, 0.01);
  EXPECT_NEAR(items * run.metric("BM_Range/32768", metric::kMeanTime).current / 1e9, 7, 0.1);
}

TEST_F(GoogleBenchmark, ALoopMakesThePassesThatItsStateSays) {
  const Outcome run = check("BM_KeepRunning*:Rows*:BM_Fixed*");
  EXPECT_TRUE(run.exited(0));
  ASSERT_EQ(run.cases.size(), 6);
  for (const CaseResult& result : run.cases) {
    EXPECT_TRUE(run.gave(result.name, Verdict::kNoBaseline));
    EXPECT_GE(run.metric(result.name, metric::kCalls).current, 16);
  }
}

TEST_F(GoogleBenchmark, WhatIsPausedCountsInNoMetric) {
  const Outcome run = check("BM_Paused:BM_KeepRunning/1");
  EXPECT_NEAR(run.metric("BM_Paused", metric::kHeapMemory).current, 100'000, 64);
  // With its pauses it would be a hundred times the other.
  EXPECT_LT(run.metric("BM_Paused", metric::kTime).current,
            15 * run.metric("BM_KeepRunning/1", metric::kTime).current);
}

TEST_F(GoogleBenchmark, AManualTimeIsTheOneThatGates) {
  const std::string name = "BM_Manual/manual_time";
  EXPECT_NEAR(check(name).metric(name, metric::kTime).current, 0.25e9, 1e4);
  record(name);
  box.variables["E2E_CHANGES"] = "slower";
  EXPECT_TRUE(check(name).gave(name, Verdict::kRegressed));
}

TEST_F(GoogleBenchmark, ASmallChangeFailsOnlyIfItStaysWhenTheCodeIsMoved) {
  const std::string name = "BM_Placed/manual_time";
  const auto compare = [&](const char* copy) {
    create_symlink(FIXTURE_BINARY, box.folder() / copy);
    return box.cli({"compare", FIXTURE_BINARY, box.folder() / copy, "--filter", name, "--threshold",
                    "10%", "--budget", "600", "--without", "heap,process,stacks"});
  };
  const Outcome unlucky = compare("unlucky");
  EXPECT_TRUE(unlucky.gave(name, Verdict::kPass));
  EXPECT_TRUE(unlucky.says("it read +20.0% as it was built"));
  const Outcome slower = compare("slower");
  EXPECT_TRUE(slower.gave(name, Verdict::kRegressed));
  EXPECT_FALSE(slower.says("did not run"));
  const Outcome fragile = compare("fragile");
  EXPECT_TRUE(fragile.gave(name, Verdict::kRegressed));
  EXPECT_TRUE(fragile.says("a copy with its code moved did not run"));
}

TEST_F(GoogleBenchmark, AFailureIsGivenInFullBeforeTheNextCaseBegins) {
  box.variables["E2E_CHANGES"] = "leak";
  const std::string output = check("BM_Appends:BM_Fault*").output;
  EXPECT_LT(output.find("heap_leak regressed"), output.find("[2/")) << output;
}

TEST_F(GoogleBenchmark, ASlowerFunctionIsNamedOnAnyThread) {
  record("BM_Range/32768:BM_Threads*");
  box.variables["E2E_CHANGES"] = "slower";
  const Outcome run = check("BM_Range/32768:BM_Threads*");
  for (const char* name : {"BM_Range/32768", "BM_Threads/threads:2"}) {
    ASSERT_TRUE(run.gave(name, Verdict::kRegressed));
    EXPECT_NE(join(describe(run.at(name).cause), "\n").find("tidy_up in unchanged_benchmarks"),
              std::string::npos)
        << run.output;
  }
}

TEST_F(GoogleBenchmark, OnlyWhatOutlivesTheFunctionIsALeak) {
  EXPECT_TRUE(check("BM_Appends").gave("BM_Appends", Verdict::kNoBaseline));
  box.variables["E2E_CHANGES"] = "leak";
  const Outcome run = check("BM_Appends");
  EXPECT_TRUE(run.gave("BM_Appends", Verdict::kRegressed));
  EXPECT_GE(run.metric("BM_Appends", metric::kHeapLeak).current, 100);
}

TEST_F(GoogleBenchmark, EachFaultIsAnErrorWithItsMessage) {
  const Outcome run = check("BM_Fault*");
  EXPECT_TRUE(run.gave("BM_FaultBefore", Verdict::kError, "no such file"));
  EXPECT_TRUE(run.gave("BM_FaultInside/threads:1", Verdict::kError, "wrong answer"));
  EXPECT_TRUE(run.gave("BM_FaultInside/threads:2", Verdict::kError, "wrong answer"));
  EXPECT_TRUE(run.gave("BM_FaultTwice/1", Verdict::kError, "several benchmarks have this name"));
  EXPECT_TRUE(run.gave("BM_FaultThrown", Verdict::kError, "no such layer"));
  EXPECT_TRUE(run.gave("BM_FaultNoLoop", Verdict::kError, "no loop that perfgate could follow"));
  EXPECT_TRUE(box.perfgate("check", "BM_Paused", {"--device", "cuda"}).says("without LibTorch"));
}

}  // namespace
}  // namespace perfgate::e2e
