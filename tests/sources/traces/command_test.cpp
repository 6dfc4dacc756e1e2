// The real programs: perfgate replay, and the traces that perf cases write.

#include <set>

#include "io/codec.h"
#include "io/files.h"
#include "sandbox.h"
#include "sources/traces/report.h"
#include "traces.h"

namespace perfgate::replay::traces {
namespace {

namespace fs = std::filesystem;
using e2e::Outcome;
using e2e::Words;

class ReplayCommand : public testing::Test {
 protected:
  Outcome replay(const fs::path& trace, Words flags = {}) {
    flags.insert(flags.begin(), {"replay", trace});
    return sandbox.cli(flags);
  }

  fs::path write(const Writer& trace) {
    write_file_atomically(sandbox.folder() / "trace.json", trace.text());
    return "trace.json";
  }

  [[nodiscard]] std::string read(const fs::path& name) const {
    return read_file(sandbox.folder() / name, kMaxJsonBytes);
  }

  /// Every operator must replay.
  Report report_on(const fs::path& trace) {
    EXPECT_TRUE(
        replay(trace, {"-d", "cpu", "-w", "0", "-i", "1", "--strict", "--json", "out/times.json"})
            .exited(0));
    return decode_versioned<Report>(JsonNode::read_file(sandbox.folder() / "out/times.json"));
  }

  e2e::Sandbox sandbox{FIXTURE_BINARY, FIXTURE_LIST};
};

Writer relus(int count) {
  Writer trace;
  for (int at = 1; at <= count; ++at) {
    trace.add(kRelu, {tensor(at, {4})}, {tensor(at + 1, {4})});
  }
  return trace;
}

std::string operators_in(const Report& report) {
  std::set<std::string> names;
  for (const OperatorTime& time : report.times) {
    names.insert(time.op);
  }
  return join(names, " ");
}

TEST_F(ReplayCommand, TheTraceOfATrainingStepReplaysWholeAndBecomesAConfig) {
  ASSERT_TRUE(sandbox.perfgate("check", "Traced.Training", {"--trace-dir", "a b"}).exited(0));
  const fs::path trace = "a b/Traced.Training.json";
  const Report report = report_on(trace);
  EXPECT_EQ(report.replayed, report.operators);
  EXPECT_GT(report.total_ns, 0);
  for (const char* op : {"aten::lstm.input", "aten::conv2d", "aten::convolution_backward",
                         "aten::max_pool2d_with_indices_backward", "aten::sub_.Tensor"}) {
    EXPECT_NE(operators_in(report).find(op), std::string::npos) << op;
  }
  ASSERT_TRUE(replay(trace, {"--to-config", "ops.json", "--strict"}).exited(0));
  EXPECT_TRUE(sandbox.cli({"ops", "-c", "ops.json", "-w", "0", "-i", "1"}).exited(0));
}

TEST_F(ReplayCommand, EachCaseWritesOneSteadyStepInsideTheFolderAndCountsAsWithoutIt) {
  const std::string name = "Traced.TwoCases [../out of/the folder]";
  const Outcome plain = sandbox.perfgate("check", "Traced.TwoCases");
  sandbox.variables["PERFGATE_TRACE_DIR"] = sandbox.folder() / "traces";
  const Outcome traced = sandbox.perfgate("check", "Traced.TwoCases");
  ASSERT_TRUE(traced.gave(name, Verdict::kNoBaseline));
  EXPECT_EQ(traced.metric(name, "first_call_memory").current,
            plain.metric(name, "first_call_memory").current);
  std::multiset<std::string> steps;
  for (const auto& file : fs::directory_iterator(sandbox.folder() / "traces")) {
    const auto operators = outermost_in(read_file(file, 1 << 20));
    ASSERT_EQ(operators.size(), 1U);
    steps.insert(operators.front().node.name);
  }
  EXPECT_EQ(join(steps, " "), "aten::neg aten::relu");
}

TEST_F(ReplayCommand, AFolderThatCannotBeWrittenIsTheCasesError) {
  EXPECT_TRUE(sandbox.perfgate("check", "Traced.Training", {"--trace-dir", write(Writer())})
                  .gave("Traced.Training", Verdict::kError, "Not a directory"));
}

TEST_F(ReplayCommand, WhatIsLeftOutFailsOnlyUnderStrictOrIfItIsEverything) {
  Writer trace;
  trace.add("my::op\x1b[31m(Tensor self)", {tensor(1, {4})}, {tensor(2, {4})});
  Outcome outcome = replay(write(trace));
  EXPECT_TRUE(outcome.exited(2));
  EXPECT_TRUE(outcome.says("a custom operator"));
  EXPECT_EQ(outcome.output.find('\x1b'), std::string::npos);

  trace.add(kRelu, {tensor(2, {4})}, {tensor(3, {4})});
  outcome = replay(write(trace));
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_TRUE(outcome.says("Replayed 1 of 2 operators on cpu"));
  EXPECT_TRUE(replay(write(trace), {"--strict"}).exited(3));
}

#ifdef __x86_64__
TEST_F(ReplayCommand, AnOperatorThatCrashesIsLeftOut) {
  // The lowest integer over minus one traps.
  Writer trace;
  trace.add("aten::full(SymInt[] size, Scalar fill_value)", {integers({1}), integer(INT64_MIN)},
            {longs(1, {1})});
  trace.add("aten::div.Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode)",
            {longs(1, {1}), integer(-1), {"String", "\"trunc\""}}, {longs(2, {1})});
  trace.add(kRelu, {longs(2, {1})}, {longs(3, {1})});
  const Outcome outcome = replay(write(trace));
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_TRUE(outcome.says("it crashed"));
  EXPECT_TRUE(outcome.says("Replayed 2 of 3"));
}
#endif

TEST_F(ReplayCommand, AnOperatorGetsNoMoreMemoryOrTimeThanTheLimits) {
  Writer trace;
  trace.add("aten::empty_strided(SymInt[] size, SymInt[] stride)",
            {integers({2'000'000'000}), integers({1})}, {tensor(1, {4})});
  trace.add(kRelu, {tensor(1, {4})}, {tensor(2, {4})});
  EXPECT_TRUE(replay(write(trace)).says("can't allocate memory"));

  trace.add(kMm, {tensor(3, {512, 512}), tensor(4, {512, 512})}, {tensor(5, {512, 512})});
  const Outcome endless = replay(write(trace), {"-i", "1000000", "--timeout", "0.5"});
  EXPECT_TRUE(endless.exited(2));
  EXPECT_TRUE(endless.says("trace.json: the replay passed the limit of 0.5 s"));
}

TEST_F(ReplayCommand, ATraceCannotCallForEndlessOffsets) {
  Writer trace;
  for (std::int64_t call = 0; call < 40; ++call) {
    trace.add("aten::embedding_bag(Tensor weight, Tensor indices, Tensor offsets)",
              {tensor(1, {4, 4}), longs(2, {8}), longs(3, {1'000'000})});
  }
  EXPECT_TRUE(replay(write(trace)).says("made-up offsets and lengths, by node"));
}

TEST_F(ReplayCommand, RefusesBadRequestsBeforeItRunsAnything) {
  const auto refused = [&](const fs::path& trace, const Words& flags, const std::string& message) {
    const Outcome outcome = replay(trace, flags);
    return outcome.exited(2) ? outcome.says(message) : outcome.exited(2);
  };
  Writer trace;
  EXPECT_TRUE(refused(write(trace), {}, "trace.json: has no operator"));
  EXPECT_TRUE(refused("absent.json", {}, "absent.json: cannot be read"));
  trace.add(kRelu, {tensor(1, {4})}, {tensor(2, {4})});
  EXPECT_TRUE(refused(write(trace), {"-d", "tpu"}, "\"tpu\" is none of"));
  EXPECT_TRUE(refused(write(trace), {"--to-config", "./trace.json"}, "would be lost"));
  trace.add(kRelu, {tensor(1, {INT64_MAX, INT64_MAX}, {.strides = {0, 0}})});
  EXPECT_TRUE(refused(write(trace), {}, "half this machine's memory"));
}

TEST_F(ReplayCommand, AnOutputReplacesOnlyItsOwnKind) {
  const fs::path trace = write(relus(1));
  for (int turn = 0; turn < 2; ++turn) {
    ASSERT_TRUE(replay(trace, {"--json", "times.json"}).exited(0));
    ASSERT_TRUE(replay(trace, {"--to-config", "made.json"}).exited(0));
  }
  EXPECT_TRUE(sandbox.cli({"report", "times.json"}).says("aten::relu (float[4])"));
  std::string edited = read("made.json");
  edited.replace(edited.find("[4]"), 3, "[5]");
  for (const auto& [flag, other] :
       {std::pair{"--json", "made.json"}, {"--to-config", "times.json"}}) {
    for (const std::string& text :
         {read(other), read(trace), edited, std::string("notes"),
          std::string(R"({"schema_version": 1, "case": {"trace_schema": 1}})"),
          std::string(R"({"schema_version": 2, "trace_schema": "1.0.1"})")}) {
      write_file_atomically(sandbox.folder() / "precious.json", text);
      const Outcome outcome = replay(trace, {flag, "precious.json"});
      EXPECT_TRUE(outcome.exited(2));
      EXPECT_TRUE(outcome.says("precious.json: it holds data other than"));
      EXPECT_EQ(outcome.output.find("Reading"), std::string::npos);
      EXPECT_EQ(read("precious.json"), text);
    }
  }
}

TEST_F(ReplayCommand, AReplayThatDoesNotFinishKeepsTheEarlierResults) {
  ASSERT_TRUE(replay(write(relus(1)), {"--json", "times.json"}).exited(0));
  const std::string earlier = read("times.json");
  const Outcome late =
      replay(write(relus(1000)), {"--json", "times.json", "-w", "1000000", "--timeout", "0.1"});
  EXPECT_TRUE(late.says("[2/2] Replaying 1000 operators"));
  EXPECT_TRUE(late.says("passed the limit"));
  Writer custom;
  custom.add("my::op(Tensor self)", {tensor(1, {4})});
  EXPECT_TRUE(replay(write(custom), {"--json", "times.json"}).says("every operator was left out"));
  EXPECT_EQ(read("times.json"), earlier);
}

TEST_F(ReplayCommand, AnArchiveGivesItsOnlyTraceOrNamesThem) {
  const std::string long_name = "in/" + std::string(120, 'r') + " 0*.json";
  for (const auto& [name, text] : std::map<std::string, std::string>{
           {"in/._trace.json", std::string("\0\5\26\7\"nodes\"", 11)},
           {"in/kineto.json", "{\"traceEvents\": []" + std::string(1 << 20, ' ') + "}"},
           {"in/README", "<<<<<<< and more"},
           {long_name, relus(2).text()},
           {"-other.json", relus(3).text()},
           {"cut.json", relus(3).text().substr(0, 200)}}) {
    write_file_atomically(sandbox.folder() / name, text);
  }
  const auto replay_packed = [&](const std::string& command, const Words& flags = {}) {
    EXPECT_TRUE(sandbox.run({"sh", "-c", command + " >packed"}).exited(0));
    return replay("packed", flags);
  };
  for (const char* format : {"gnu", "pax"}) {
    EXPECT_TRUE(replay_packed(fmt::format("tar -cz --format={} in", format)).says("2 of 2"));
  }
  EXPECT_TRUE(replay_packed("gzip -c ./-other.json >o.gz && tar -c o.gz").says("3 of 3"));
  const std::string both = "tar -cz in -- -other.json";
  EXPECT_TRUE(replay_packed(both).says("--member: " + long_name + ", -other.json"));
  EXPECT_TRUE(replay_packed(both, {"--member=./-other.json"}).says("3 of 3"));
  EXPECT_TRUE(replay_packed(both, {"--member", "absent"}).says("holds no absent; its files are"));
  EXPECT_TRUE(replay_packed("tar -c in/README in/kineto.json").says("holds no execution trace"));
  EXPECT_TRUE(replay_packed("tar -c cut.json").says("packed: its member cut.json is truncated"));
  EXPECT_TRUE(replay_packed("tar -c in | head -c 9999").says("cannot be unpacked by tar"));
  EXPECT_TRUE(replay_packed("tar -cz in | head -c 300").says("is truncated"));
  EXPECT_TRUE(replay_packed("cat in/._trace.json").says("is not text"));
}

TEST_F(ReplayCommand, ParamsLinearSampleReplaysWholeOnTheCpu) {
  const fs::path sample = fs::path(SAMPLES_FOLDER) / "linear_et.json.gz";
  if (!fs::exists(sample)) {
    GTEST_SKIP() << "needs " << sample;
  }
  const Report report = report_on(sample);
  EXPECT_EQ(report.operators, 320);
  EXPECT_EQ(report.replayed, 320);
}

}  // namespace
}  // namespace perfgate::replay::traces
