// `compare`, `calibrate`, and what the command line refuses.

#include <sys/stat.h>

#include "io/files.h"
#include "sandbox.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;

class E2eCommands : public testing::Test {
 protected:
  /// The fixture under a name that switches on some changes.
  std::string build_with(const std::string& changes) {
    const fs::path path = box.folder() / changes;
    fs::create_symlink(FIXTURE_BINARY, path);
    return path;
  }

  static void expect_error(const Outcome& outcome, const std::string& text) {
    EXPECT_TRUE(outcome.exited(kExitError)) << text;
    EXPECT_TRUE(outcome.says(text)) << text;
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eCommands, CompareListsNewAndRemovedCasesWithoutFailing) {
  const Outcome outcome = box.cli({"compare", FIXTURE_BINARY, build_with("relabelled"), "--filter",
                                   "Labels.Distinct", "--strict"});
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_TRUE(outcome.gave("Labels.Distinct [kept]", Verdict::kPass));
  EXPECT_EQ(outcome.at("Labels.Distinct [new]").change, Change::kNew);
  EXPECT_EQ(outcome.at("Labels.Distinct [old]").change, Change::kRemoved);
}

TEST_F(E2eCommands, CalibrateCatchesItsOwnSlowdownAndStoresNothing) {
  const Outcome outcome =
      box.perfgate("calibrate", "Step.Time", {"--runs", "1", "--threshold", "400%"});
  EXPECT_TRUE(outcome.exited(0));
  EXPECT_TRUE(outcome.says("false alarms 0/1"));
  EXPECT_TRUE(outcome.says("caught 1/1"));
  EXPECT_TRUE(outcome.says("let through 0/1"));
  EXPECT_TRUE(box.stored().empty());
}

TEST_F(E2eCommands, BadArgumentsAreErrorsThatNameTheFault) {
  expect_error(box.cli({}), "subcommand");
  expect_error(box.cli({"compare", FIXTURE_BINARY}), "BIN");
  expect_error(box.cli({"check", "absent"}), "absent: cannot run");
  expect_error(box.cli({"check", "/bin/true"}), "did not start as a test binary");
  expect_error(box.cli({"report", "absent.json"}), "absent.json");
  expect_error(box.perfgate("check", "No.Such"), "no test matches");
  expect_error(box.perfgate("check", "Step.Time", {"--treshold", "5%"}), "--treshold");
  expect_error(box.perfgate("check", "Step.Time", {"--threshold", "5"}), "write it as 5%");
  expect_error(box.perfgate("check", "Step.Time", {"--timeout", "0"}), "--timeout");
  expect_error(box.perfgate("check", "Step.Time", {"--device", "tpu"}), "\"tpu\" is none of");
  expect_error(box.perfgate("record", "Step.Time", {"--reason", " "}), "--reason");
  expect_error(box.perfgate("calibrate", "Step.Time", {"--runs", "0"}), "--runs");
  expect_error(box.perfgate("record", "Step.Time", {"--budget", "1m"}), "not a number of seconds");
  expect_error(box.perfgate("check", "Step.Time", {"--without", "heap,time"}), "\"time\" is none");
  expect_error(box.perfgate("record", "Step.Time", {"--without", "heap"}), "needs --missing");
}

TEST_F(E2eCommands, BadVariablesAreErrorsThatNameTheVariable) {
  box.variables["PERFGATE_STRICT"] = "maybe";
  expect_error(box.perfgate("check", "Step.Time"), "PERFGATE_STRICT: \"maybe\"");
  box.variables["PERFGATE_STRICT"] = "";
  box.variables["PERFGATE_TRESHOLD"] = "5%";
  expect_error(box.perfgate("check", "Step.Time"), "PERFGATE_TRESHOLD is set");
}

TEST_F(E2eCommands, AResourceFileCannotNameAGpuThatTheJobMayNotSee) {
  box.variables["CUDA_VISIBLE_DEVICES"] = "4,5";
  box.variables["CTEST_RESOURCE_GROUP_0_GPUS"] = "id:2,slots:1";
  expect_error(box.perfgate("check", "Fading.Case"), "the resource file names GPU 2");
}

TEST_F(E2eCommands, ResultsFollowALinkAndNeverReplaceASpecialFile) {
  const fs::path pipe = box.folder() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  expect_error(box.perfgate("check", "Fading.Case", {"--json", pipe}), "not a regular file");
  EXPECT_TRUE(fs::is_fifo(pipe));

  const fs::path link = box.folder() / "link.json";
  write_file_atomically(box.folder() / "target.json", "");
  fs::create_symlink("target.json", link);
  EXPECT_TRUE(box.perfgate("check", "Fading.Case", {"--json", link}).exited(0));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_TRUE(box.cli({"report", "target.json"}).says("Fading.Case"));
}

}  // namespace
}  // namespace perfgate::e2e
