// The perf cases that the end-to-end tests gate. Many of them fail on purpose.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/record_function.h>
#include <fcntl.h>
#include <perfgate/core.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <fstream>
#include <iostream>
#include <locale>
#include <stdexcept>
#include <vector>

#include "fixture.h"

#ifdef NDEBUG
#error "These cases stand for a user's debug build"
#endif

namespace perfgate::e2e {
namespace {

/// As a program does that shows numbers in its user's way.
[[maybe_unused]] const bool kLocalised = [] {
  if (changed("localised")) {
    std::locale::global(std::locale(""));
    std::ofstream("decimal-point") << std::localeconv()->decimal_point;
  }
  return true;
}();

at::Tensor quarter_mebibyte() { return at::ones({256, 256}, device()); }

/// A chain of divisions, about 0.2 ms a unit. A neighbour hardly slows it, and unlike a spin on the
/// clock it follows the machine's speed as the probes do.
double compute(int units) {
  double value = 1;
  for (int link = 0; link < units * 10000; ++link) {
    value = 3 / (1 + 3 / (1 + 3 / (1 + 3 / (1 + value))));
  }
  return value;
}

void measure(const Options& options = untimed()) {
  EXPECT_NO_REGRESSION([] { return compute(1); }, options);
}

TEST(Step, Time) {
  const int units = changed("slower") ? 3 : 1;
  EXPECT_NO_REGRESSION([&] { return compute(units); }, {.threshold_percent = 100});
}

TEST(Step, Memory) {
  const at::Tensor input = quarter_mebibyte();
  const bool extra = changed("extra");
  const auto step = [&] {
    const at::Tensor copy = extra ? input.clone() : input;
    return copy.neg();
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

TEST(Step, Leak) {
  const at::Tensor input = at::ones({256}, device());
  const bool leaks = changed("leak");
  std::vector<at::Tensor> kept(1);
  EXPECT_NO_REGRESSION([&] { (leaks ? kept.emplace_back() : kept.back()) = input.neg(); },
                       untimed());
}

TEST(Scoped, Step) {
  const int units = changed("slower") ? 10 : 1;
  const auto step = [&] {
    RECORD_USER_SCOPE("row of Alice");
    return compute(units);
  };
  EXPECT_NO_REGRESSION(step, {.threshold_percent = 200, .budget_seconds = 0.001});
}

TEST(Control, Optional) {
  const at::Tensor input = quarter_mebibyte();
  Options options = untimed();
  options.replay = !changed("unreplayed");
  EXPECT_NO_REGRESSION([&] { return input.neg(); }, options);
}

TEST(Twin, Limited) {
  Options options{.threshold_percent = 100, .twin = [] { compute(1); }, .max_overhead = 2};
  const int units = changed("slower") ? 8 : 1;
  EXPECT_NO_REGRESSION([&] { return compute(units); }, options);
}

TEST(Advisory, Step) {
  const at::Tensor input = quarter_mebibyte();
  const int units = changed("slower") ? 10 : 1;
  const bool extra = changed("extra");
  const auto step = [&] {
    compute(units);
    return (extra ? input.clone() : input).neg();
  };
  EXPECT_NO_REGRESSION(step, {.budget_seconds = 0.001, .advisory = "it shares a disk"});
}

TEST(Fault, Throws) {
  EXPECT_NO_REGRESSION([] { throw std::runtime_error("no such layer"); });
}

TEST(Fault, Crashes) {
  prctl(PR_SET_DUMPABLE, 0);
  std::cout << "[  SKIPPED ] would make ctest take this for a skip\n" << std::flush;
  EXPECT_NO_REGRESSION([] { return raise(SIGSEGV); });
}

TEST(Fault, CannotAllocate) {
  EXPECT_NO_REGRESSION([] { return at::empty({std::int64_t{1} << 58}, device()); });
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

TEST(Idle, Step) {
  const at::Tensor input = at::ones({1024, 1024}, device());
  const bool idle = changed("idle");
  EXPECT_NO_REGRESSION([&] { idle ? void() : void(input.neg()); }, untimed());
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

class KindFixture : public testing::Test {
 protected:
  at::Tensor input = quarter_mebibyte();
};

TEST_F(KindFixture, Step) {
  EXPECT_NO_REGRESSION([&] { return input.neg(); }, untimed());
}

class KindValue : public testing::TestWithParam<int> {};

TEST_P(KindValue, Step) {
  Options options = untimed();
  options.params = {{"size", GetParam()}};
  EXPECT_NO_REGRESSION([] { return at::ones({GetParam()}, device()); }, options);
}
INSTANTIATE_TEST_SUITE_P(Sizes, KindValue, testing::Values(100));

template <class Element>
class KindTyped : public testing::Test {};
TYPED_TEST_SUITE(KindTyped, testing::Types<double>);

TYPED_TEST(KindTyped, Step) {
  const auto options = at::device(device()).dtype<TypeParam>();
  EXPECT_NO_REGRESSION([&] { return at::ones({100}, options); }, untimed());
}

}  // namespace
}  // namespace perfgate::e2e
