// Reading each kind of file, and telling runs from the parts of one run.

#include <algorithm>

#include "cases.h"
#include "io/text.h"
#include "support/expect.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

using enum Verdict;

InputFile part(const std::string& test, Verdict verdict, const RunContext& run) {
  return {test + ".json", {.run = run, .cases = {outcome(test, verdict)}}};
}

std::string merged(std::vector<InputFile> inputs) {
  std::vector<std::string> runs;
  for (const Results& run : gather_runs(std::move(inputs))) {
    runs.push_back(listing(run.cases));
  }
  return join(runs, " | ");
}

InputFile read_text(const std::string& text) {
  return read_input(TempFolder().write("in.json", text));
}

TEST(Shards, EachTestIsInExactlyOneAndTheyAreAboutEqual) {
  for (const std::int64_t count : {1, 2, 3, 8}) {
    std::vector<int> sizes(count);
    for (int number = 0; number < 800; ++number) {
      int holders = 0;
      for (std::int64_t index = 1; index <= count; ++index) {
        const int held =
            Shard{index, count}.holds(fmt::format("Sizes/Layer.Step/{}", number)) ? 1 : 0;
        holders += held;
        sizes[index - 1] += held;
      }
      ASSERT_EQ(holders, 1);
    }
    EXPECT_GT(std::ranges::min(sizes), 800 / count * 7 / 10) << count;
  }
}

TEST(Shards, AreWrittenAsIOfNCountingFromOne) {
  Shard shard;
  from_text("2/4", shard);
  EXPECT_EQ(shard, (Shard{2, 4}));
  for (const char* text : {"0/2", "3/2", "2", "1/", "/2", "-1/2", "1/2/3", "a/b", "1/1001", ""}) {
    EXPECT_ERROR(from_text(text, shard), "write it as 2/4");
  }
}

TEST(GatherRuns, ShardsAreOneRunInTheirOwnOrder) {
  const Runs runs = gather_runs({part("B", kRegressed, {.started = "1", .shard = Shard{2, 2}}),
                                 part("A", kPass, {.started = "2", .shard = Shard{1, 2}})});
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(listing(runs[0].cases), "A pass, B regressed");
  EXPECT_FALSE(runs[0].run.shard);
}

TEST(GatherRuns, AMissingRepeatedOrUnfinishedShardIsAnError) {
  const InputFile first = part("A", kPass, {.shard = Shard{1, 2}});
  EXPECT_EQ(merged({first}), "A pass, shard 2/2 error");
  EXPECT_EQ(merged({first, part("B", kPass, {.shard = Shard{2, 2}, .unfinished = true})}),
            "A pass, B pass, B.json error");
  EXPECT_ERROR(merged({first, part("B", kPass, {.shard = Shard{1, 2}})}), "shard 1/2 is repeated",
               "A.json", "B.json");
}

TEST(GatherRuns, AShardOfAnotherCommitPipelineOrCountFillsNoGap) {
  const InputFile first = part("A", kPass, {.started = "2", .shard = Shard{1, 2}, .commit = "c"});
  for (const RunContext& other : {RunContext{.shard = Shard{2, 2}, .commit = "d"},
                                  RunContext{.shard = Shard{2, 2}, .commit = "c", .pipeline = "7"},
                                  RunContext{.shard = Shard{2, 3}, .commit = "c"}}) {
    EXPECT_TRUE(mentions(listing(gather_runs({first, part("B", kPass, other)}).back().cases),
                         {"shard 2/2 error"}));
  }
}

TEST(GatherRuns, TwoShardedNightsOfOneCommitAreTwoRuns) {
  std::vector<InputFile> inputs;
  for (const char* night : {"2", "1"}) {
    const Verdict verdict = *night == '1' ? kRegressed : kPass;
    inputs.push_back(
        part("A", verdict, {.started = night, .shard = Shard{1, 2}, .pipeline = night}));
    inputs.push_back(part("B", kPass, {.started = night, .shard = Shard{2, 2}, .pipeline = night}));
  }
  EXPECT_EQ(merged(inputs), "A regressed, B pass | A pass, B pass");
}

TEST(GatherRuns, FilesThatShareNoCaseAreOneRunUnlessTheirCommitsDiffer) {
  EXPECT_EQ(merged({part("A", kPass, {.started = "1"}), part("A", kRegressed, {.started = "2"}),
                    part("B", kError, {.started = "3"}), part("B", kPass, {.started = "4"})}),
            "A pass, B error | A regressed, B pass");
  EXPECT_EQ(merged({part("A", kRegressed, {.started = "1", .commit = "c"}),
                    part("B", kPass, {.started = "2", .commit = "d"})}),
            "A regressed | B pass");
}

TEST(WorstFirst, PutsFailuresFirstAndTheLargestChangeOnTop) {
  CaseResult slower = slower_case();
  slower.name = "slower";
  CaseResult fatter = outcome("fatter", kRegressed);
  fatter.metrics = {{.name = metric::kPeakMemory, .verdict = kRegressed, .ratio = 2}};
  CaseResult dropped = outcome("dropped", kSkipped);
  dropped.strict = dropped.has_baseline = true;
  EXPECT_EQ(
      listing(worst_first({outcome("fine", kPass), dropped, slower, outcome("noisy", kInconclusive),
                           fatter, outcome("broken", kError)})),
      "broken error, fatter regressed, slower regressed, dropped skipped, "
      "noisy inconclusive, fine pass");
}

std::string layer_file(const std::string& layer, int batch, double seconds, int bytes) {
  return fmt::format("{}{}{}{}{}{}{}{}}}}}]}}", R"({"schema_version": 1, "layer": ")", layer,
                     R"(", "batch_size": )", batch, R"(,
    "num_runs": 1, "num_repeats": 2, "random_seed": null, "forward_only": false,
    "config": {"bias": false, "shape": [2, 3], "mode": "relu"}, "timer": "host", "threads": 1,
    "environment": {"device": "cpu", "torch": "2.13.0", "torch_build": "mkl", "kernels": "AVX2",
                    "cpu": "Chip", "build_type": "Release", "allocator": "glibc"},
    "results": [{"runtime": )",
                     seconds, R"(, "memory_stats": {"max_memory": )", bytes);
}

TEST(LayerBenchInput, ADpLayerIsPairedWithItsTwinAtTheSameBatchSize) {
  const Runs runs = gather_runs(
      {read_text(layer_file("gsm_dpgru", 16, 0.006, 500)), read_text(layer_file("gru", 32, 1, 1)),
       read_text(layer_file("gru", 16, 0.002, 100)), read_text(layer_file("dpgru", 64, 1, 1))});
  ASSERT_EQ(runs.size(), 1);
  const auto& cases = runs[0].cases;
  EXPECT_EQ(exit_code(cases), kExitPassed);
  ASSERT_EQ(std::ranges::count_if(cases, [](const auto& one) { return one.twin.has_value(); }), 1);
  const CaseResult& layer = *std::ranges::find(cases, "TrainStep/gsm_dpgru", &CaseResult::test);
  EXPECT_EQ(layer.name, "TrainStep/gsm_dpgru (batch=16, bias=false, mode=relu, shape=[2,3])");
  EXPECT_DOUBLE_EQ(layer.find(metric::kTime)->current, 6e6);
  EXPECT_DOUBLE_EQ(layer.find(metric::kOverhead)->current, 3);
  EXPECT_EQ(layer.twin.value().peak_bytes, 100);
}

TEST(LayerBenchInput, TheTwinOfAnyLayerIsTheShortestNameThatItsOwnEndsWith) {
  const Runs runs = gather_runs({read_text(layer_file("fused_my_norm", 8, 0.008, 1)),
                                 read_text(layer_file("my_norm", 8, 0.004, 1)),
                                 read_text(layer_file("norm", 8, 0.002, 1))});
  const auto& cases = runs.at(0).cases;
  const CaseResult& layer = *std::ranges::find(cases, "TrainStep/fused_my_norm", &CaseResult::test);
  EXPECT_DOUBLE_EQ(layer.find(metric::kOverhead)->current, 4);
  EXPECT_EQ(layer.notes.back(), (Remark{Remark::kTwinIs, {"TrainStep/norm"}}));
}

TEST(ReplayInput, EachRowIsACaseAndWhatWasLeftOutIsSkipped) {
  const Results results = read_text(R"({"schema_version": 1, "trace_schema": "1.0.1",
    "device": "cpu", "torch": "2.13.0", "threads": 1,
    "times": [{"operator": "aten::relu", "inputs": ["float[4]"], "calls": 2, "total_ns": 5200.0}],
    "left_out": [{"operator": "fused", "reason": "a Triton kernel", "nodes": [17]}]})")
                              .results;
  EXPECT_EQ(listing(results.cases), "aten::relu (float[4]) no-baseline, fused (left out) skipped");
  EXPECT_EQ(results.cases.at(0).find(metric::kTime)->current, 5200);
  EXPECT_EQ(results.cases.at(1).message, "a Triton kernel");
  EXPECT_EQ(exit_code(results.cases), kExitPassed);
}

constexpr const char* kOpsStart =
    R"({"schema_version":1,"run_options":{"device":"cpu"},"start_time":"2030-01-01T00:00:00",)"
    R"("sys_info":{"perfgate_version":"0.1.0","pytorch_version":"2.13.0","cpu_model":"Chip",)"
    R"("gpu_model":""}})"
    "\r\n";
constexpr const char* kOpsFinish = "{\"finish_time\":\"2030-01-01T00:00:01\"}\n";

std::string ops_line(const std::string& id, const std::string& status, const std::string& times) {
  const std::string pass =
      fmt::format("{}{}{}", R"({"measure.time":[)", times, R"(],"peak.memory":[0.5]})");
  return fmt::format("{}{}{}{}{}{}{}{}{}{}\n", R"({"op_name":"torch.mm","id":")", id,
                     R"(","status":")", status, R"(","message":"why","metric":{"forward":)", pass,
                     R"(,"backward":)", pass,
                     R"(},"config":{"build":null,"input":{"args":[{"type":"int","value":1},)",
                     R"({"type":"tensor","dtype":"float","shape":[2,3]}]}}})");
}

TEST(OpsInput, EachPassIsACaseAndAnErrorStaysOne) {
  const Results results =
      read_text(fmt::format("\xEF\xBB\xBF{}{}{}{}", kOpsStart, ops_line("0", "ok", "1,2,3"),
                            ops_line("1", "error", ""), kOpsFinish))
          .results;
  EXPECT_FALSE(results.run.unfinished);
  EXPECT_EQ(listing(results.cases),
            "torch.mm|0 [forward] (float[2,3]) no-baseline, torch.mm|0 [backward] (float[2,3]) "
            "no-baseline, torch.mm|1 (float[2,3]) error");
  EXPECT_EQ(results.cases[0].find(metric::kTime)->samples, (std::vector{1e6, 2e6, 3e6}));
  EXPECT_EQ(results.cases[0].find(metric::kPeakMemory)->current, 512 * 1024);
  EXPECT_EQ(results.cases[2].message, "why");
}

TEST(OpsInput, AnInterruptedRunIsUnfinishedUntilItIsResumed) {
  const std::string cut =
      fmt::format("{}{}{}", kOpsStart, ops_line("0", "error", ""), R"({"op_name":"tor)");
  EXPECT_TRUE(read_text(cut).results.run.unfinished);
  const Results resumed =
      read_text(fmt::format("{}\n{}{}{}", cut, kOpsStart, ops_line("0", "ok", "1"), kOpsFinish))
          .results;
  EXPECT_FALSE(resumed.run.unfinished);
  EXPECT_EQ(exit_code(resumed.cases), kExitPassed);
  EXPECT_ERROR(read_text(fmt::format("{}\n{}", cut, kOpsFinish)), "in.json, line 3",
               "not valid JSON");
}

TEST(ReportInput, WhatIsNoResultIsRefusedWithItsPlace) {
  EXPECT_ERROR(read_text(""), "in.json", "not valid JSON");
  EXPECT_ERROR(read_text(R"({"schema_version": 1, "case": {}})"), "in.json", "not the results");
  EXPECT_ERROR(read_text(R"({"schema_version": 2, "layer": "x"})"), "upgrade perfgate");
  EXPECT_ERROR(read_text(layer_file("gru", 16, -1, 1)), "$.results[0].runtime");
  EXPECT_ERROR(read_text(fmt::format("{}{}", kOpsStart, ops_line("0", "fine", ""))), "line 2",
               "$.status");
  EXPECT_ERROR(read_text(R"({"schema_version": 1, "run": {"shard": "3/2"}, "cases": []})"),
               "$.run.shard");
}

}  // namespace
}  // namespace perfgate
