// Baselines as a stranger might send them.

#include <sys/stat.h>

#include "io/text.h"
#include "model/baseline.h"
#include "sandbox.h"
#include "store/baseline_file.h"
#include "support/expect.h"
#include "support/samples.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

class E2eUntrustedTrace : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0)); }

  /// The case must be judged all the same. Gives what the gate says of the trace.
  std::string note_on(const Trace& trace, const std::string& threads = "1") {
    const fs::path path = box.baseline("Step.Memory");
    Baseline baseline = read_baseline(path);
    baseline.trace = trace;
    baseline.trace_hash = hash_trace(trace);
    baseline.settings["threads"] = threads;
    write_baseline(path, baseline);
    const Outcome outcome = box.perfgate("check", "Step.Memory");
    EXPECT_TRUE(outcome.gave("Step.Memory", Verdict::kPass));
    EXPECT_TRUE(outcome.control("Step.Memory").find("replay") == std::string::npos);
    std::string notes = outcome.notes("Step.Memory");
    EXPECT_TRUE(mentions(notes, {path.native(), "did not replay"}));
    return notes;
  }

  /// One call that makes a small tensor, or says so.
  static Trace factory(const std::string& op, const std::vector<Argument>& arguments) {
    Trace trace;
    Call& call = add_step(trace, op, {}, {{4}});
    call.args = arguments;
    call.args.insert(call.args.end(), 4, {"none", ""});  // The dtype, layout, device and pinning.
    return trace;
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eUntrustedTrace, TouchesNoFile) {
  const Trace trace = factory("aten::from_file", {{"str", "planted"}, {"bool", "1"}, {"int", "4"}});
  EXPECT_TRUE(mentions(note_on(trace), {"aten::from_file may not be replayed"}));
  EXPECT_FALSE(fs::exists(box.folder() / "planted"));
}

TEST_F(E2eUntrustedTrace, GetsLittleMemoryAndFewThreadsWhateverItDeclares) {
  EXPECT_TRUE(
      mentions(note_on(factory("aten::empty_strided", {{"ints", "3000000000"}, {"ints", "1"}})),
               {"can't allocate memory"}));
  EXPECT_TRUE(
      mentions(note_on(factory("aten::ones", {{"ints", "4"}}), "60000"), {"60000 threads"}));
}

TEST_F(E2eUntrustedTrace, IsStoppedIfItRunsOn) {
  Trace trace;  // The sum of a million million copies of one number.
  add_step(trace, "aten::sum", {{1'000'000, 1'000'000}}, {{}}).args.push_back({"none", ""});
  trace.tensors.front().strides = {0, 0};
  trace.inputs.emplace_back().elements = 1;
  trace.steps.assign(100, Step(trace.steps.front()));
  EXPECT_TRUE(mentions(note_on(trace), {"the limit for a replay"}));
}

class E2eUntrustedFolder : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(box.perfgate("record", "*").exited(0));
    path = box.baseline("Suite.Case0");
    box.variables["STAND_IN_PEAK"] = "1000";  // Better, so that `record` would write.
  }

  void expect_refusal(const std::string& cause) {
    for (const char* command : {"check", "record"}) {
      const Outcome outcome = box.perfgate(command, "*");
      EXPECT_TRUE(outcome.exited(kExitError));
      EXPECT_TRUE(outcome.says(cause));
    }
  }

  Sandbox box{STAND_IN, FIXTURE_LIST};
  fs::path path;
};

TEST_F(E2eUntrustedFolder, NoLinkIsFollowedOutOfIt) {
  const fs::path project = box.baselines() / "perfgate.json";
  write_file_atomically(project, R"({"schema_version": 1})");
  const auto before = box.stored();
  const fs::path outside = box.folder() / "baselines-not";
  for (const fs::path& inside : {path, path.parent_path(), project}) {
    fs::rename(inside, outside);
    fs::create_symlink(outside, inside);
    expect_refusal("a link leads out of the folder");
    fs::remove(inside);
    fs::rename(outside, inside);
    EXPECT_EQ(box.stored(), before);
  }
}

TEST_F(E2eUntrustedFolder, ItMayItselfBeALink) {
  fs::rename(box.baselines(), box.folder() / "elsewhere");
  fs::create_symlink("elsewhere", box.baselines());
  EXPECT_TRUE(box.perfgate("record", "*", {"--baselines", "baselines/"}).says("updated"));
}

TEST_F(E2eUntrustedFolder, APipeOrABrokenLinkIsNoMissingBaseline) {
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  expect_refusal("not a regular file");
  fs::remove(path);
  fs::create_symlink("absent", path);
  expect_refusal("cannot read");
}

}  // namespace
}  // namespace perfgate::e2e
