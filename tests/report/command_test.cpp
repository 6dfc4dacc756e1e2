// `perfgate report`, and the command line's manners.

#include <fcntl.h>
#include <unistd.h>

#include <sstream>

#include "cases.h"
#include "io/progress.h"
#include "io/system.h"
#include "report/export/formats.h"
#include "report/results_output.h"
#include "shell.h"
#include "support/expect.h"

namespace perfgate {
namespace {

class ReportCommand : public testing::Test {
 protected:
  ReportCommand() {
    write_results(folder.path() / "old.json", {slower_case()}, {.started = "2030-01-01"});
    write_results(folder.path() / "new.json", {outcome("Linear.Step", Verdict::kPass, "")},
                  {.started = "2030-01-02"});
  }

  ShellOutcome cli(const std::string& arguments, const std::string& variables = "") {
    return run_shell(folder, fmt::format("env -i LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" {} {} {}",
                                         variables, shell_quote(CLI_PROGRAM), arguments));
  }

  /// What the command prints when its output is a terminal.
  std::string on_terminal(const std::string& arguments, const std::string& variables) {
    const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
    if (!screen || grantpt(screen.get()) != 0 || unlockpt(screen.get()) != 0) {
      throw_errno("cannot open a terminal");
    }
    const std::string path = ptsname(screen.get());
    const Descriptor kept_open(open(path.c_str(), O_RDWR | O_NOCTTY));
    cli(fmt::format("{} >{}; printf '~' >{}", arguments, path, path), variables);
    std::string text;
    for (char letter = 0; read(screen.get(), &letter, 1) == 1 && letter != '~';) {
      text += letter;
    }
    return text;
  }

  TempFolder folder;
};

TEST_F(ReportCommand, WritesEveryFormatAndExitsAsTheRunDid) {
  std::string arguments = "report old.json";
  for (const Format& format : report_formats()) {
    arguments += fmt::format(" {} out/file{}", format.flag, format.flag);
  }
  const ShellOutcome finished = cli(arguments);
  EXPECT_EQ(finished.code, kExitRegressed) << finished.err;
  EXPECT_TRUE(mentions(finished.out, {"1 case: 1 regressed"}));
  const Runs runs = gather_runs({read_input(folder.path() / "old.json")});
  for (const Format& format : report_formats()) {
    EXPECT_EQ(text_of(folder.path() / fmt::format("out/file{}", format.flag)), format.write(runs));
  }
  EXPECT_EQ(cli("report old.json --csv -").out, to_csv(runs));
}

TEST_F(ReportCommand, TheLatestRunDecidesWhateverTheOrderOfTheFiles) {
  for (const char* files : {"old.json new.json", "new.json old.json"}) {
    const ShellOutcome finished = cli(fmt::format("report {}", files));
    EXPECT_EQ(finished.code, kExitPassed);
    EXPECT_TRUE(mentions(finished.err, {"the latest of 2 runs"}));
  }
}

TEST_F(ReportCommand, ABadOutputStopsItBeforeAnythingIsReadOrLost) {
  const std::string stored = text_of(folder.path() / "old.json");
  folder.write("kept.html", "kept");
  for (const auto& [arguments, message] :
       {std::pair{"absent.json --html kept.html --junit old.json/x", "old.json/x: cannot write"},
        {"absent.json --html .", "does not name a file"},
        {"absent.json --html kept.html", "absent.json: cannot read"},
        {"old.json --json ./old.json", "also one of the inputs"},
        {"old.json --html kept.html --csv kept.html", "also the file of --csv"},
        {"--html old.json new.json", "would be lost"}}) {
    const ShellOutcome finished = cli(fmt::format("report {}", arguments));
    EXPECT_EQ(finished.code, kExitError) << arguments;
    EXPECT_TRUE(mentions(finished.err, {message}));
  }
  EXPECT_EQ(text_of(folder.path() / "old.json"), stored);
  EXPECT_EQ(text_of(folder.path() / "kept.html"), "kept");
}

TEST_F(ReportCommand, ColourIsOnlyForATerminalAndNeverUnderNoColor) {
  EXPECT_TRUE(mentions(on_terminal("report old.json", ""), {"\033[1;31mregressed\033[0m"}));
  for (const std::string& text :
       {on_terminal("report old.json", "NO_COLOR=1"), on_terminal("report old.json", "TERM=dumb"),
        cli("report old.json").out}) {
    EXPECT_TRUE(mentions(text, {"regressed"}));
    EXPECT_FALSE(mentions(text, {"\033"}));
  }
}

TEST_F(ReportCommand, EachCommandsHelpHasAnExampleOfIt) {
  for (const char* command : {"", "check", "record", "compare", "calibrate", "report", "bisect",
                              "history", "history add"}) {
    const ShellOutcome finished = cli(fmt::format("{} --help", command));
    EXPECT_EQ(finished.code, 0);
    const std::size_t examples = finished.out.find("Examples:");
    EXPECT_NE(finished.out.find(fmt::format("perfgate {}", command), examples), std::string::npos)
        << command;
  }
  EXPECT_EQ(cli("--version").out, fmt::format("perfgate {}\n", begin_run("").version));
}

TEST_F(ReportCommand, ARunStoresItsContextBeforeItMeasures) {
  cli("check absent --shard 2/3 --json run.json", "CI_COMMIT_SHA=abc CI_PIPELINE_ID=7");
  const RunContext run = read_input(folder.path() / "run.json").results.run;
  EXPECT_EQ(run, (RunContext{run.started, begin_run("").version,
                             "perfgate check absent --shard 2/3 --json run.json", Shard{2, 3},
                             "abc", "7", true}));
  EXPECT_EQ(utc_text(std::chrono::system_clock::time_point(std::chrono::milliseconds(86'461'007))),
            "1970-01-02T00:01:01.007Z");
}

TEST(Progress, EstimatesTheTimeLeftFromWhatWasMeasured) {
  double now = 0;
  std::ostringstream terminal;
  Progress progress(terminal, true, {10, 10, 40}, [&] { return now; });
  progress.begin("first");
  now = 1;
  progress.show_run(1, 2);
  EXPECT_EQ(terminal.str(), "[1/3] first\r\033[K[1/3] first, run 1 of 2, about 11 s left");
  now = 30;
  progress.end(true);
  progress.begin("skipped");
  progress.end(false);
  terminal.str("");
  progress.begin("last");
  EXPECT_EQ(terminal.str(), "[3/3] last, about 2 min left");
}

TEST(Progress, ALongTaskShowsItsPartsInALogEveryFewSeconds) {
  double now = 100;
  std::ostringstream log;
  Progress progress(log, false, {1}, [&] { return now; });
  progress.begin("long");
  for (int done = 1; done <= 12; ++done) {
    now += 1;
    progress.show_part("call", done, 20);
  }
  EXPECT_EQ(log.str(),
            "[1/1] long\n[1/1] long, call 5 of 20, about 15 s left\n"
            "[1/1] long, call 10 of 20, about 10 s left\n");
}

TEST(Progress, ALogNamesTheCaseAndEachStageThatItLingersIn) {
  double now = 100;
  std::ostringstream log;
  Progress progress(log, false, {1, 1}, [&] { return now; });
  progress.begin("Test");
  for (const auto& [stage, seconds] : {std::pair("starting", 2), {"watching", 30}, {"timing", 1}}) {
    for (int second = 0; second < seconds; ++second, ++now) {
      progress.show_stage("Test (large)", stage);
    }
  }
  EXPECT_EQ(log.str(), "[1/2] Test\n[1/2] Test (large): watching\n[1/2] Test (large): timing\n");
}

TEST(Progress, ALogGetsPlainLinesAndATerminalOneThatDoesNotWrap) {
  const std::string title(100, 'x');
  const auto show = [&](bool terminal) {
    double now = 0;
    std::ostringstream stream;
    Progress progress(stream, terminal, {1, 1}, [&] { return now; });
    progress.begin("first");
    now = 5;
    progress.end(true);
    progress.begin(title);
    return stream.str();
  };
  EXPECT_EQ(show(false), "[1/2] first\n[2/2] " + title + ", about 5 s left\n");
  EXPECT_LT(split(show(true), '\r').back().size(), 80);
}

}  // namespace
}  // namespace perfgate
