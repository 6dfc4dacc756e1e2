// What CI does to a running gate: kills, full disks, read-only folders and rival jobs.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <list>
#include <thread>

#include "io/system.h"
#include "io/text.h"
#include "sandbox.h"
#include "store/baseline_file.h"
#include "store/store.h"
#include "support/random.h"

namespace perfgate::e2e {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::size_t kCases = 3;

/// Gives up after a time that only a fault would need.
bool eventually(const std::function<bool()>& condition) {
  const double deadline = steady_seconds() + 120;
  while (!condition() && steady_seconds() < deadline) {
    std::this_thread::sleep_for(10ms);
  }
  return condition();
}

bool is_unlocked(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return !file || flock(file.get(), LOCK_EX | LOCK_NB) == 0;
}

class E2eRecorderFault : public testing::Test {
 protected:
  void SetUp() override {
    box.variables["STAND_IN_TESTS"] = fmt::to_string(kCases);
    box.variables.erase("PERFGATE_JSON");
    const double start = steady_seconds();
    ASSERT_TRUE(box.run(recorder(1)).exited(0));
    seconds_to_record = steady_seconds() - start;
  }

  /// Each version has a peak and a reason of its own, so a mixture of two would show.
  static Words recorder(std::int64_t version, Words wrapper = {}) {
    wrapper.insert(wrapper.end(),
                   {"env", fmt::format("STAND_IN_PEAK={}", version * 1000), CLI_PROGRAM, "record",
                    STAND_IN, "--reason", fmt::to_string(version)});
    return wrapper;
  }

  /// Throws if a baseline is not whole.
  std::vector<std::int64_t> versions() {
    std::vector<std::int64_t> found;
    for (const fs::path& file : committed_files(box.baselines())) {
      const Baseline baseline = read_baseline(file);
      found.push_back(baseline.memory.peak_bytes / 1000);
      EXPECT_EQ(baseline.reason, fmt::to_string(found.back()));
    }
    EXPECT_EQ(found.size(), kCases);
    return found;
  }

  [[nodiscard]] fs::path own_folder() const { return box.baseline("Suite.Case0").parent_path(); }

  Sandbox box{STAND_IN, FIXTURE_LIST};
  double seconds_to_record = 0;
};

TEST_F(E2eRecorderFault, AfterEachOf200KillsEveryBaselineIsOldOrNew) {
  Random random(7);
  int kills = 0;
  double span = seconds_to_record;
  for (std::int64_t version = 2; kills < 200; ++version) {
    const std::vector<std::int64_t> before = versions();
    Child job = box.start(recorder(version));
    std::this_thread::sleep_for(std::chrono::duration<double>(random.uniform() * span));
    kill(job.pid(), SIGKILL);
    // The span settles a little past the end of a recording, where the files are written.
    const bool killed = job.wait() != 0;
    span *= killed ? 1.01 : 0.95;
    kills += killed ? 1 : 0;
    const std::vector<std::int64_t> after = versions();
    for (std::size_t index = 0; index < kCases; ++index) {
      ASSERT_TRUE(after.at(index) == before.at(index) || after[index] == version) << version;
    }
  }
  write_file_atomically(own_folder() / ".perfgate-1.tmp", "{");  // Whether or not a kill left one.
  EXPECT_TRUE(box.run(recorder(1)).exited(0));
  EXPECT_EQ(versions(), std::vector<std::int64_t>(kCases, 1));
  EXPECT_EQ(box.stored().size(), kCases);
}

TEST_F(E2eRecorderFault, EightRecordersAtOnceLeaveWholeBaselines) {
  constexpr std::int64_t kRecorders = 8;
  for (const bool share_a_lock : {true, false}) {  // Containers may each have their own.
    const std::int64_t first = share_a_lock ? 10 : 20;
    std::list<Child> jobs;
    for (std::int64_t version = first; version < first + kRecorders; ++version) {
      const fs::path locks =
          box.folder() / (share_a_lock ? "locks" : fmt::format("locks{}", version));
      fs::create_directory(locks);
      box.variables["PERFGATE_LOCK_DIR"] = locks;
      jobs.emplace_back([&] { _exit(box.start(recorder(version)).wait() == 0 ? 0 : 1); });
    }
    for (Child& job : jobs) {
      EXPECT_EQ(job.wait(), 0) << box.output();
    }
    EXPECT_GE(std::ranges::min(versions()), first);
    EXPECT_EQ(box.stored().size(), kCases);
  }
}

TEST_F(E2eRecorderFault, AFullDiskIsAnErrorAndLeavesTheOldBaselines) {
  const auto before = box.stored();
  // Writes stop at 512 bytes, part of the way through a baseline. The pipe spares the output.
  const Outcome outcome = box.run(recorder(
      2, {"sh", "-c", R"((trap '' XFSZ; ulimit -f 1; "$@"; echo "code $?") 2>&1 | cat)", "sh"}));
  EXPECT_TRUE(outcome.says("code 2"));
  EXPECT_TRUE(outcome.says(box.baseline("Suite.Case0").string() + ": cannot write"));
  EXPECT_EQ(box.stored(), before);
}

TEST_F(E2eRecorderFault, AReadOnlyFolderIsAnErrorBeforeRecordingAndStillGates) {
  const auto as_anyone = [](Words command) {
    if (geteuid() == 0) {
      command.insert(command.begin(),
                     {"setpriv", "--inh-caps=-dac_override", "--bounding-set=-dac_override"});
    }
    return command;
  };
  const auto before = box.stored();
  fs::permissions(own_folder(), fs::perms::owner_read | fs::perms::owner_exec);
  const bool binds = box.run(as_anyone({"test", "!", "-w", own_folder()})).code == 0;
  const Outcome recorded = box.run(as_anyone(recorder(2)));
  const Outcome checked =
      box.run(as_anyone({"env", "STAND_IN_PEAK=1000", CLI_PROGRAM, "check", STAND_IN}));
  fs::permissions(own_folder(), fs::perms::owner_all);
  if (!binds) {
    GTEST_SKIP() << "root cannot give up its right to write anywhere";
  }
  EXPECT_TRUE(recorded.exited(kExitError));
  EXPECT_TRUE(recorded.says(own_folder().string() + ": cannot write: Permission denied"));
  EXPECT_FALSE(recorded.says("Recording: "));
  EXPECT_EQ(box.stored(), before);
  EXPECT_TRUE(checked.says("3 cases: 3 pass"));
}

/// Records through a wrapper that kills perfgate at the first process after a baseline is written.
void expect_record_to_carry_on(Sandbox& box, const std::string& binary, const std::string& filter,
                               std::size_t cases) {
  const fs::path wrapper = box.folder() / "killer";
  write_file_atomically(
      wrapper,
      fmt::format("#!/bin/sh\n! ls baselines/*/*.json || kill -KILL $PPID\nexec {} \"$@\"\n",
                  shell_quote(binary)));
  fs::permissions(wrapper, fs::perms::owner_all);
  ASSERT_NE(box.start({CLI_PROGRAM, "record", wrapper, "--filter", filter}).wait(), 0);
  const auto finished = box.stored();
  ASSERT_EQ(finished.size(), 1) << box.output();

  EXPECT_TRUE(box.perfgate("record", filter, {"--missing"}).exited(0));
  EXPECT_EQ(box.stored().size(), cases);
  EXPECT_EQ(box.stored().at(finished.begin()->first), finished.begin()->second);
  EXPECT_TRUE(box.perfgate("record", filter, {"--missing"}).cases.empty());
}

TEST(E2eKilledRecorder, KeepsTheTestsThatItFinishedAndMissingAddsTheRest) {
  Sandbox box(STAND_IN, FIXTURE_LIST);
  box.variables["STAND_IN_TESTS"] = fmt::to_string(kCases);
  expect_record_to_carry_on(box, STAND_IN, "*", kCases);
}

TEST(E2eKilledRecorder, CarriesOnBetweenTheCasesOfOneTest) {
  Sandbox box(FIXTURE_BINARY, FIXTURE_LIST);
  expect_record_to_carry_on(box, FIXTURE_BINARY, "Labels.Distinct", 2);
}

class E2eInterruption : public testing::Test {
 protected:
  void expect_nothing_left() {
    EXPECT_TRUE(eventually([&] { return is_unlocked(box.folder() / "alive"); }));
    EXPECT_TRUE(eventually([&] { return is_unlocked(box.folder() / "perfgate-cpu.lock"); }));
  }

  void interrupt(const Words& command, int signal) {
    fs::remove(box.folder() / "stuck");
    Child job = box.start(command);
    ASSERT_TRUE(eventually([&] { return fs::exists(box.folder() / "stuck"); })) << box.output();
    ASSERT_FALSE(is_unlocked(box.folder() / "alive"));
    ASSERT_FALSE(is_unlocked(box.folder() / "perfgate-cpu.lock"));
    kill(job.pid(), signal);
    EXPECT_NE(job.wait(), 0);
    expect_nothing_left();
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(E2eInterruption, ASignalLeavesNoWorkerNoChildOfOneAndNoLock) {
  interrupt({FIXTURE_BINARY, "--gtest_filter=Stuck.*"}, SIGINT);
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    interrupt({CLI_PROGRAM, "check", FIXTURE_BINARY, "--filter", "Stuck.*"}, signal);
  }
  fs::rename(box.folder() / "results.json", box.folder() / "cut.json");
  EXPECT_TRUE(box.cli({"report", "cut.json"}).exited(kExitError));
}

TEST_F(E2eInterruption, ACtestTimeoutLeavesNothingButAnErrorInTheResults) {
  write_file_atomically(
      box.folder() / "CTestTestfile.cmake",
      fmt::format(
          "include([==[{}]==])\nset_tests_properties(Stuck.WithAChild PROPERTIES TIMEOUT 5)\n",
          FIXTURE_LIST));
  const Outcome outcome = box.ctest("Fading.Case:Stuck.*");
  EXPECT_TRUE(outcome.ctest_shows("Stuck.WithAChild", "Timeout"));
  EXPECT_TRUE(outcome.gave("Fading.Case", Verdict::kNoBaseline));
  EXPECT_TRUE(outcome.gave("Stuck.WithAChild", Verdict::kError, "did not finish"));
  expect_nothing_left();
}

}  // namespace
}  // namespace perfgate::e2e
