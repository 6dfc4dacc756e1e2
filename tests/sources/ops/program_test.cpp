#include "configs.h"
#include "io/files.h"
#include "io/json_reader.h"
#include "io/text.h"
#include "sandbox.h"
#include "support/expect.h"

namespace perfgate::ops {
namespace {

namespace fs = std::filesystem;
using e2e::Outcome;
using e2e::Words;

struct OpsProgram : testing::Test {
  void write(const std::string& name, const std::string& text) const {
    write_file_atomically(box.folder() / name, text);
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    return read_file(box.folder() / name, kMaxJsonBytes);
  }

  void write_script(const std::string& name, const std::string& body) const {
    write(name, "#!/bin/sh\n" + body);
    fs::permissions(box.folder() / name, fs::perms::owner_all);
  }

  Outcome ops(Words arguments) {
    arguments.insert(arguments.begin(), {"ops", "--threads", "1"});
    return box.cli(arguments);
  }

  [[nodiscard]] std::vector<JsonNode> lines(
      const std::string& name = "benchmark_result.json") const {
    const std::string text = read(name);
    std::vector<JsonNode> nodes;
    for (const std::string_view line : split(text, '\n')) {
      nodes.push_back(JsonNode::parse(line, name));
    }
    return nodes;
  }

  /// "op|id status" for each case.
  [[nodiscard]] Words outcomes() const {
    Words found;
    for (const JsonNode& line : lines()) {
      if (line.find("op_name")) {
        found.push_back(fmt::format("{}|{} {}", line.at("op_name").as_string(),
                                    line.at("id").as_string(), line.at("status").as_string()));
      }
    }
    return found;
  }

  e2e::Sandbox box{GATED_BINARY, GATED_LIST};
  const std::string x = tensor("4,4");
  const std::string three = config(entry("torch.neg", args(x) + "," + args(x) + "," + args(x)));
};

TEST_F(OpsProgram, WritesParamsLinesAndAChromeTrace) {
  write("config.json", config(entry("torch.nn.Linear", args(tensor("8,4")), args("4,32"))));
  ASSERT_TRUE(ops({"-c", "config.json", "-w", "2", "-i", "3", "-b", "-p", "-o", "out/run", "-l",
                   "INFO", "--cuda-l2-cache", "off", "--exec-mode"})
                  .exited(0));
  const auto written = lines("out/run.json");
  ASSERT_EQ(written.size(), 4U);
  EXPECT_EQ(written[0].keys(), (Words{"schema_version", "run_options", "sys_info", "start_time"}));
  EXPECT_FALSE(written[0].at("run_options").at("cuda_l2_cache").as_bool());
  EXPECT_EQ(written[1].at("id").as_string(), "0|0|0");
  EXPECT_EQ(written[1].at("config").at("build").at("args").items().at(1).at("value").as_int(), 32);
  for (const char* name : {"forward", "backward"}) {
    const JsonNode pass = written[1].at("metric").at(name);
    EXPECT_EQ(pass.at("warmup.time").items().size(), 2U);
    EXPECT_EQ(pass.at("measure.gpu.memory").items().size(), 3U);
    EXPECT_GT(pass.at("measure.time").items().at(2).as_double(), 0);
  }
  EXPECT_EQ(written[1].at("metric").at("forward").at("peak.memory").items().at(0).as_double(),
            8 * 32 * 4.0 / (1 << 20));
  EXPECT_TRUE(mentions(read(written[2].at("trace_file").as_string()),
                       {"traceEvents", "aten::addmm", "torch.nn.Linear|0|0|0"}));
  EXPECT_EQ(written[3].keys(), Words{"finish_time"});
}

TEST_F(OpsProgram, AStoppedRunResumesInTheSameFile) {
  write("config.json", three);
  ASSERT_TRUE(ops({"-c", "config.json", "-w0", "-i0", "--stop_id", "torch.neg|0|0|1"}).exited(0));
  write("benchmark_result.json", read("benchmark_result.json") + "{}");  // Cut short.
  ASSERT_TRUE(ops({"-c", "config.json", "-r", "torch.neg|0|0|2"}).exited(0));
  EXPECT_EQ(outcomes(), (Words{"torch.neg|0|0|0 ok", "torch.neg|0|0|2 ok"}));
}

TEST_F(OpsProgram, RefusalsComeFirstAndLoseNothing) {
  write("config.json", three);
  write("benchmark_result.json", "earlier");
  write("huge.json", config(entry("torch.neg", args(x) + "," + args(tensor("9999999,9999999")))));
  EXPECT_TRUE(ops({"-c", "config.json", "-o", "./config"}).says("would be lost"));
  EXPECT_TRUE(ops({"-c", "huge.json"}).says("huge.json: at $.torch.neg.config[0].input[1]"));
  const Outcome no_tool = ops({"-c", "config.json", "--ncu", "--ncu-bin", "./absent"});
  EXPECT_TRUE(no_tool.exited(2));
  EXPECT_TRUE(no_tool.says("./absent is no program"));
  EXPECT_EQ(read("config.json"), three);
  EXPECT_EQ(read("benchmark_result.json"), "earlier");
}

TEST_F(OpsProgram, AnOutputThatHoldsAnythingElseIsRefusedBeforeAnyCaseRuns) {
  write("config.json", three);
  for (const std::string& text :
       {three, json("{'schema_version':2,'case':{'sys_info':1}}"), json("{'run_options':{}}"),
        json("{'schema_version':2,'sys_info':{}}"), std::string("notes")}) {
    for (const auto& [name, flag] :
         {std::pair{"a.json", "-b"}, {"a.json", "--append"}, {"a_trace.json", "--profile"}}) {
      write(name, text);
      const Outcome outcome = ops({"-c", "config.json", "-o", "a", flag});
      EXPECT_TRUE(outcome.exited(2));
      EXPECT_TRUE(outcome.output.starts_with(
          fmt::format("perfgate: error: {}: it holds data other than", name)));
      EXPECT_EQ(read(name), text);
      fs::remove(box.folder() / name);
    }
  }
}

TEST_F(OpsProgram, EachRunKeepsTheFilesOfTheEarlierOnes) {
  write("config.json", three);
  write_script("ncu", "while [ \"$1\" != --log-file ]; do shift; done; echo $$ >\"$2\"\n");
  std::map<std::string, std::string> earlier;
  for (const char* number : {"1", "2", "3"}) {
    const Outcome outcome = ops({"-c", "config.json", "-p", "--ncu", "--ncu-bin", "./ncu"});
    ASSERT_TRUE(outcome.exited(0));
    EXPECT_EQ(outcomes().size(), 3U);
    EXPECT_TRUE(earlier.empty() || outcome.says("is kept as benchmark_result."));
    for (const auto& [name, text] : earlier) {
      EXPECT_EQ(read(name), text) << name;
    }
    for (const auto& [end, extension] :
         {std::pair{"", "json"}, {"_trace", "json"}, {"_ncu_0", "log"}}) {
      earlier[fmt::format("benchmark_result{}.{}.{}", end, number, extension)] =
          read(fmt::format("benchmark_result{}.{}", end, extension));
    }
  }
}

TEST_F(OpsProgram, ParamsBatchFormRunsAsTheFlagsSay) {
  write("config.json",
        json("{'op_name':'torch.nn.Linear','config_build_id':'1:2','run_options':{'device':'cuda'},"
             "'op_info':{'build_iterator':null,'input_data_generator':"
             "'PyTorch::DefaultDataGenerator','config':[{'build':" +
             args("4,2") + ",'input':[{'id':'2_34','args':[" + x + "]}]}]}}"));
  EXPECT_TRUE(ops({"-c", "config.json"}).says("PARAM's batch form"));
  EXPECT_EQ(outcomes(), Words{"torch.nn.Linear|0|0|0 ok"});
}

TEST_F(OpsProgram, ACrashOrAnExceptionFailsOneCaseAndTheExitCode) {
  write("config.json",
        config(entry("torch.zeros", args("[9999999,9999999]")) + "," + entry("crash", "{}") + "," +
               entry("fbgemm::absent", "{}") + "," + entry("square", args(x))));
  const Outcome outcome = box.run({OWN_PROGRAM, "-c", "config.json"});
  EXPECT_TRUE(outcome.exited(2));
  EXPECT_TRUE(outcome.says("signal 9"));
  EXPECT_EQ(outcomes(), (Words{"torch.zeros|0|0|0 error", "crash|0|0|0 error",
                               "fbgemm::absent|0|0|0 skipped", "square|0|0|0 ok"}));
}

TEST_F(OpsProgram, APrintedChoiceFromTheCatalogueRunsAsAConfig) {
  write("config.json", ops({"--catalogue", "powers", "add+relu", "--shape", "2x3", "--dtype",
                            "double", "--print-config"})
                           .output);
  const Outcome outcome = ops({"-c", "config.json"});
  EXPECT_TRUE(outcome.says("add+relu|0|0|0  double[2,3], double[2,3]  forward"));
  EXPECT_TRUE(outcome.says("5 ran, 0 skipped, 0 failed"));
}

TEST_F(OpsProgram, ACaseThatOutlastsTheTimeoutIsAnErrorAndTheNextOneRuns) {
  const std::string large = tensor("2048, 2048");
  write("config.json",
        config(entry("torch.mm", args(large + "," + large) + "," + args(large + "," + large))));
  const Outcome outcome = ops({"-c", "config.json", "-i", "100000", "--timeout", "0.2"});
  EXPECT_TRUE(outcome.exited(kExitError));
  EXPECT_TRUE(outcome.says("no answer within 0.2 s (raise --timeout"));
  EXPECT_TRUE(outcome.says("0 ran, 0 skipped, 2 failed"));
}

TEST_F(OpsProgram, NsightComputeRunsEachBatchWithItsArgumentsUntouched) {
  write("config.json", three);
  write("extra.txt", "--set full\r\n'$(touch ran); last'\r\n");
  write_script("ncu",
               "printf '%s\\n' \"$@\" >>ncu.args\n"
               "while [ \"$1\" != '$(touch ran); last' ]; do shift; done; shift\n"
               "exec \"$@\"\n");
  ASSERT_TRUE(ops({"-c", "config.json", "--ncu", "--ncu-bin", "./ncu", "--ncu-args-file",
                   "extra.txt", "--run-batch-size", "2", "-o", "5%p", "-w0", "-i0"})
                  .exited(0));
  EXPECT_FALSE(fs::exists(box.folder() / "ran"));
  EXPECT_TRUE(
      mentions(read("ncu.args"), {"--nvtx\n--nvtx-include\nperfgate_measure/\n", "--log-file\n",
                                  "/5%p_ncu_0.log\n--set\nfull\n",
                                  "/perfgate-ops\n--worker-cases=0,1\n", "--worker-cases=2\n"}));
  const auto written = lines("5%p.json");
  ASSERT_EQ(written.size(), 7U);
  EXPECT_EQ(written[4].at("end_run_id").as_string(), "torch.neg|0|0|1");
  EXPECT_EQ(written[5].at("start_run_id").as_string(), "torch.neg|0|0|2");
}

TEST_F(OpsProgram, NsightComputeLeavesTheClocksAloneUnlessAsked) {
  write("config.json", three);
  write("lock.txt", "--clock-control=base");
  write_script("ncu", "printf '%s\\n' \"$@\" >ncu.args\n");
  ASSERT_TRUE(ops({"-c", "config.json", "--ncu", "--ncu-bin", "./ncu"}).exited(0));
  EXPECT_TRUE(read("ncu.args").starts_with("--clock-control\nnone\n"));
  ASSERT_TRUE(ops({"-c", "config.json", "--ncu", "--ncu-bin", "./ncu", "--ncu-args-file",
                   "lock.txt", "-o", "locked"})
                  .exited(0));
  EXPECT_TRUE(mentions(read("ncu.args"), {"--clock-control=base\n"}));
  EXPECT_EQ(read("ncu.args").find("--clock-control\n"), std::string::npos);
}

TEST_F(OpsProgram, AFailingToolIsAnErrorAndGetsOnlyTheCasesThatRan) {
  write("config.json",
        config(entry("torch.mm", args(x + "," + x) + "," + args(x + "," + tensor("3")))));
  write_script("nsys", "printf '%s\\n' \"$@\" >nsys.args; exit 3\n");
  Words tool{"--nsys", "--nsys-bin", "./nsys", "--batch-cmd", "wrapper 'a b'", "-c", "config.json"};
  tool.insert(tool.end(), {"-o", "5%p"});
  EXPECT_TRUE(ops(tool).says("nsys exited with code 3"));
  EXPECT_TRUE(read("nsys.args").starts_with("profile\n"));
  EXPECT_TRUE(
      mentions(read("nsys.args"), {"/5%%p_nsys_0.nsys-rep\nwrapper\na b\n--worker-cases=0\n"}));
  tool.insert(tool.end(), {"-w0", "-i0"});  // Now only the tool can fail.
  EXPECT_TRUE(ops(tool).exited(2));
}

TEST_F(OpsProgram, AGatedConfigGivesCtestOneTestForEachDistinctCase) {
  const std::string twice = args(tensor("64,64"));
  write("config.json", config(entry("square", twice + "," + twice)));
  const Outcome outcome = box.ctest("*");
  ASSERT_EQ(outcome.cases.size(), 1U) << outcome.output;
  const std::string name = outcome.cases[0].name;
  EXPECT_TRUE(name.starts_with("ops_gated.square_64x64_") && name.ends_with("_backward")) << name;
  EXPECT_TRUE(outcome.says("out of 2\n"));  // With perfgate.finish.
  EXPECT_TRUE(outcome.gave(name, Verdict::kNoBaseline));
  // The output, and the gradient through each of the two factors.
  EXPECT_GE(outcome.metric(name, metric::kPeakMemory).current, 3 * 64 * 64 * 4);
}

TEST_F(OpsProgram, ABadGatedConfigFailsUnderAnyFilter) {
  write("config.json", config(entry("torch.matmull", "{}")));
  const Outcome outcome = box.ctest("Other.*");
  EXPECT_TRUE(outcome.ctest_shows("ops_gated.listing", "Failed"));
  EXPECT_TRUE(outcome.says("did you mean torch.matmul"));
}

}  // namespace
}  // namespace perfgate::ops
