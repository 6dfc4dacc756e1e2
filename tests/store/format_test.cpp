#include "store/baseline_file.h"
#include "store/results_file.h"
#include "store/store.h"
#include "support/expect.h"
#include "support/samples.h"
#include "support/temp_folder.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

/// Users have files like these in git. Never edit them: add a folder for a new version.
fs::path version_1(const std::string& name = "") { return fs::path(FORMAT_V1_FOLDER) / name; }

/// Reads the version 1 baseline with the first `from` changed.
Baseline read_edited(const std::string& from, const std::string& to) {
  std::string text = text_of(version_1("baseline.json"));
  text.replace(text.find(from), from.size(), to);
  return read_baseline(TempFolder().write("edited.json", text));
}

Project project_with(const std::string& members) {
  TempFolder folder;
  folder.write("perfgate.json", R"({"schema_version": 1, )" + members + "}");
  return read_project(folder.path());
}

TEST(FormatVersion1, ABaselineOpensWhole) {
  const Baseline baseline = read_baseline(version_1("baseline.json"));
  EXPECT_EQ(case_name(baseline.id), "Table.Lookup [forward] (batch=2)");
  EXPECT_EQ(baseline.reason, "a wider table");
  EXPECT_EQ(baseline.memory, (Memory{16, 56, 32, 16, 1, 0}));
  EXPECT_EQ(baseline.time.step_ns(), 12000);
  EXPECT_EQ(baseline.time.replay.value().shares.at(series::kReplay), 0.75);
  EXPECT_EQ(baseline.host_time.value().step_ns(), 15000);
  EXPECT_EQ(baseline.trace.steps.at(0), (Step{0, {{0, 2}, {1, 0}}, {{2, 0}}, {}}));
  EXPECT_EQ(count_work(baseline.trace), baseline.work);
}

TEST(FormatVersion1, ABaselineKeepsItsPlaceInTheFolder) {
  const Baseline baseline = read_baseline(version_1("baseline.json"));
  EXPECT_EQ(environment_key(baseline.environment), "cuda-torch2.13.0-card-b-9d2e7e1b");
  EXPECT_EQ(baseline_file_name(baseline.id), "Table.Lookup+27c0f4ad.json");
}

TEST(FormatVersion1, AProjectFileOpensWhole) {
  const Project project = read_project(version_1());
  EXPECT_DOUBLE_EQ(project.threshold.value().fraction, 0.05);
  EXPECT_DOUBLE_EQ(project.memory_threshold.value().fraction, 0.025);
  EXPECT_EQ(project.environments, std::vector<std::string>{"cuda-*"});
}

TEST(FormatVersion1, AResultsFileOpensWhole) {
  const Results results = decode_results(JsonNode::read_file(version_1("results.json")));
  EXPECT_EQ(results.run, (RunContext{"2030-01-02T03:04:05.678Z", "0.1.0", "perfgate check layers",
                                     Shard{2, 3}, "0123abcd", "77", true}));
  const CaseResult& result = results.cases.at(0);
  EXPECT_EQ(result.params.at("batch"), "2");
  EXPECT_EQ(result.metrics.at(0).baseline_samples, (std::vector{11900.0, 12100.0}));
  EXPECT_EQ(result.twin.value().peak_bytes, 8);
  EXPECT_EQ(result.operators.at(0), (OperatorChange{"aten::clone [4]", 0, 1}));
  EXPECT_EQ(result.verdict, Verdict::kRegressed);
  EXPECT_EQ(result.metrics.at(0).low, 1.2);
  EXPECT_EQ(result.metrics.at(1).limit, 0);
  EXPECT_EQ(result.record, "perfgate record layers");
  EXPECT_EQ(result.calibration.value().caught, 19);
}

TEST(FormatVersion2, ABaselineOpensWhole) {
  const Baseline baseline = read_baseline(version_1("../format_v2/baseline.json"));
  EXPECT_EQ(baseline.cases_in_test, 2);
  EXPECT_EQ(baseline.memory.workspace_bytes, 1024);
  EXPECT_EQ(baseline.kernel_time.value().probes.shares.at(series::kDeviceMemory), 0.7);
  EXPECT_EQ(baseline.kernels, (Profile{{"index_kernel", 1}}));
  EXPECT_EQ(baseline.gpu_clock_mhz, 1980);
  EXPECT_TRUE(baseline.trace.scrubbed);
  EXPECT_TRUE(baseline.trace.calls.at(2).helper_thread);
  EXPECT_EQ(baseline.trace.inputs.at(1).distinct, 4);
  EXPECT_TRUE(baseline.trace.inputs.at(1).pinned);
}

TEST(FormatVersion3, ABaselineListsItsInputsAndAnEarlierOneDoesNotKnowThem) {
  EXPECT_EQ(
      read_baseline(version_1("../format_v3/baseline.json")).inputs,
      (Inputs{
          {{"models/table.pt", "0123456789abcdef"}}, {"123456789abcdef0"}, "23456789abcdef01"}));
  EXPECT_EQ(read_baseline(version_1("../format_v2/baseline.json")).inputs, std::nullopt);
}

TEST(BaselineFile, IsTheSameByteForByteAfterARoundTrip) {
  const TempFolder folder;
  for (Baseline baseline : {read_baseline(version_1("baseline.json")), sample_baseline()}) {
    baseline.reason = "\"quoted\"\n\u00E9";
    write_baseline(folder.path() / "first", baseline);
    const Baseline reread = read_baseline(folder.path() / "first");
    write_baseline(folder.path() / "second", reread);
    EXPECT_EQ(reread.trace, baseline.trace);
    EXPECT_EQ(text_of(folder.path() / "first"), text_of(folder.path() / "second"));
  }
}

TEST(BaselineFile, ANewerVersionIsRefusedBeforeItsNewKeysAre) {
  EXPECT_ERROR(read_edited(R"("schema_version": 1)", R"("novel": 1, "schema_version": 999)"),
               "edited.json", "version 999", "upgrade perfgate");
}

TEST(BaselineFile, ImpossibleOrMissingValuesAreRefused) {
  EXPECT_ERROR(read_edited("12000.0", "0"), "$.time.series_ns.case", "above zero");
  EXPECT_ERROR(read_edited("12000.0", "null"), "$.time.series_ns.case", "found null");
  EXPECT_ERROR(read_edited("0.99", "-1"), "$.time.replay.ratios[0]");
  EXPECT_ERROR(read_edited(": 56", ": -56"), "$.memory.total_bytes", "zero or more");
  EXPECT_ERROR(read_edited(": 56", ": 9e18"), "memory", "no measurement gives");
  EXPECT_ERROR(read_edited(R"("peak_bytes": 16, )", ""), "$.memory", "\"peak_bytes\" is missing");
  EXPECT_ERROR(read_edited(R"("case": 12000.0,)", ""), "$.time", "lacks \"case\"");
}

TEST(BaselineFile, AControlThatCannotPredictATimeIsRefused) {
  EXPECT_ERROR(read_edited("0.99, 1.01", "1"), "at least two processes");
  EXPECT_ERROR(read_edited("0.75", "0.5"), "add up to 0.75");
  EXPECT_ERROR(read_edited("-0.125", "-7"), "$.time", "slope");
  EXPECT_ERROR(read_edited("0.031", "2"), "$.time", "slope");
  EXPECT_ERROR(read_edited("0.031", "0"), "$.time.replay.slope_doubt", "above zero");
  for (const std::string name : {"case", "twin", "replay", "unknown"}) {
    EXPECT_ERROR(read_edited("\"fixed\"", '"' + name + '"'), name, "no control");
    EXPECT_ERROR(read_edited(R"("doubts": {"fixed")", R"("doubts": {")" + name + '"'), name,
                 "no control");
  }
}

TEST(BaselineFile, TimesMeasuredAgainstAnotherTraceAreRefused) {
  EXPECT_ERROR(read_edited("0@2", "0@1"), "$.trace_hash", "record again");
  EXPECT_EQ(read_edited("-2.0", "-2e0").trace.inputs.at(0).low, -2);
}

TEST(BaselineFile, ATraceThatPointsAtNothingIsRefused) {
  EXPECT_ERROR(read_edited("tensor:0", "tensor:9"), "$.trace", "calls[0]", "tensor 9");
  EXPECT_ERROR(read_edited("tensor:0", "tensor:-2"), "tensor -2");
  EXPECT_ERROR(read_edited("1 2 > 2", "7 2 > 2"), "steps[1]", "call 7");
  EXPECT_ERROR(read_edited("1 2 > 2", "1 3 > 2"), "steps[1]", "storage 3");
  EXPECT_ERROR(read_edited("1 2 > 2", "1 > 2"), "0 places for 1 tensors");
  EXPECT_ERROR(read_edited("1 2 > 2", "1 x > 2"), "$.trace.steps[1]", "not a whole number");
  EXPECT_ERROR(read_edited("! 2", "! 5"), "steps[2]", "storage 5");
  EXPECT_ERROR(read_edited("0@2", "0@-2"), "negative offset");
  EXPECT_ERROR(read_edited("[0.0, 3.0]", "[0.0]"), "inputs[1]");
  EXPECT_ERROR(read_edited("[4, 2]", "[4]"), "$.trace.tensors[0]", "differ in length");
  EXPECT_ERROR(read_edited("[4, 2]", "[1e18, 1e18]"), "beyond 64 bits");
  EXPECT_ERROR(read_edited("\"storages\": 3", "\"storages\": 1e12"), "limit");
}

TEST(ProjectFile, AThresholdMustBeAPercentage) {
  EXPECT_ERROR(project_with(R"("threshold": 5)"), "perfgate.json", "$.threshold");
  for (const std::string text : {"5", "0.05", "-5%", "nan%", "%"}) {
    EXPECT_ERROR(project_with(R"("threshold": ")" + text + '"'), "$.threshold", "write it as 5%");
  }
  EXPECT_ERROR(project_with(R"("threshold": "0.05%")"), "below the least");
}

TEST(ProjectFile, PatternsChooseTheBindingEnvironments) {
  const Project project = project_with(R"("environments": ["cuda-*", "cpu-torch2.1?.0-a"])");
  EXPECT_TRUE(project.commits("cuda-torch2.13.0-b"));
  EXPECT_TRUE(project.commits("cpu-torch2.13.0-a"));
  EXPECT_FALSE(project.commits("cpu-torch2.13.0-ab"));
  EXPECT_FALSE(project_with(R"("environments": [])").commits("cpu"));
  EXPECT_TRUE(read_project(TempFolder().path()).commits("cpu"));
}

}  // namespace
}  // namespace perfgate
