// The perf cases that need no tensors. Many of them fail on purpose.

#include <fcntl.h>
#include <perfgate/core.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "fixture.h"

namespace perfgate::e2e {
namespace {

void measure(const Options& options = untimed()) {
  EXPECT_NO_REGRESSION([] { return compute(1); }, options);
}

TEST(Step, Time) {
  const int units = changed("slower") ? 3 : 1;
  EXPECT_NO_REGRESSION([&] { return compute(units); }, {.threshold_percent = 100});
}

TEST(Twin, Limited) {
  Options options{.threshold_percent = 100, .twin = [] { compute(1); }, .max_overhead = 2};
  const int units = changed("slower") ? 8 : 1;
  EXPECT_NO_REGRESSION([&] { return compute(units); }, options);
}

TEST(Fault, Throws) {
  EXPECT_NO_REGRESSION([] { throw std::runtime_error("no such layer"); });
}

TEST(Fault, Crashes) {
  prctl(PR_SET_DUMPABLE, 0);
  std::cout << "[  SKIPPED ] would make ctest take this for a skip\n" << std::flush;
  EXPECT_NO_REGRESSION([] { return raise(SIGSEGV); });
}

TEST(Fault, IsKilledAsIfOutOfMemory) {
  EXPECT_NO_REGRESSION([] { return raise(SIGKILL); });
}

TEST(Fault, Hangs) { EXPECT_NO_REGRESSION(pause, {.timeout_seconds = 0.5}); }

TEST(Fault, Floods) {
  const auto step = [] {
    while (std::cout << std::string(1000, '\xff') << "\x1b[2J\n") {
    }
  };
  EXPECT_NO_REGRESSION(step);
}

TEST(Fault, FloodsAndThenPasses) {
  std::cout << std::string(20 << 20, 'x') << std::flush;
  measure();
}

TEST(Fault, ExitsQuietly) {
  EXPECT_NO_REGRESSION([] { _exit(0); });
}

TEST(Fault, HasBadOptions) { measure({.threshold_percent = 0.05}); }

TEST(Fault, FailsAfterItsCase) {
  measure();
  FAIL() << "wrong answer";
}

TEST(Fault, ComesBeforeASoundCase) {
  EXPECT_NO_REGRESSION([] { throw std::runtime_error("no such layer"); }, untimed("broken"));
  measure(untimed("sound"));
}

/// It and its child hold the lock on "alive" for as long as either lives.
TEST(Stuck, WithAChild) {
  EXPECT_NO_REGRESSION([] {
    flock(open("alive", O_RDONLY | O_CREAT, 0600), LOCK_SH);
    if (fork() > 0) {
      std::ofstream("stuck").put('!');
    }
    sleep(600);
    _exit(0);
  });
}

TEST(Ordinary, Passes) { EXPECT_GT(compute(1), 0); }

TEST(Ordinary, Fails) { FAIL() << "wrong answer"; }

TEST(Ordinary, DISABLED_Waits) { FAIL(); }

TEST(Fading, Case) {
  if (changed("skipped")) {
    GTEST_SKIP() << "needs a licence";
  }
  if (!changed("unmeasured")) {
    measure();
  }
}

TEST(Labels, Distinct) {
  measure(untimed("kept"));
  if (!changed("halved")) {
    measure(untimed(changed("relabelled") ? "new" : "old"));
  }
}

TEST(Labels, Same) {
  measure();
  measure();
}

TEST(Ending, StepSkips) {
  const bool skips = changed("skip");
  const auto step = [&] {
    if (skips) {
      GTEST_SKIP() << "no licence";
    }
    EXPECT_GT(compute(1), 0);
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

TEST(Ending, StepFails) {
  EXPECT_NO_REGRESSION([] { ADD_FAILURE() << "wrong answer"; });
}

TEST(Ending, Dies) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Options options = untimed();
  options.timeout_seconds = 60;
  measure(options);
  EXPECT_EXIT(_exit(7), testing::ExitedWithCode(7), "");
}

TEST(Setup, HoldsALock) {
  flock(open("fixture.lock", O_RDONLY | O_CREAT, 0600), LOCK_EX);
  measure(untimed());
}

TEST(Setup, IsSlow) {
  sleep(3);
  measure({.budget_seconds = 10});
}

}  // namespace
}  // namespace perfgate::e2e
