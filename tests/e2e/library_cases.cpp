// Perf cases of code that is in a shared library. They run in a folder that has project/lib.

#include <dlfcn.h>
#include <perfgate/core.h>
#include <sys/stat.h>

#include <csignal>

#include "fixture.h"
#include "library.h"

namespace perfgate::e2e {
namespace {

/// Too small for the probes to decide. The tests make the step ten times as long.
const Options kOwnCode{.threshold_percent = 30, .budget_seconds = 0.001};

TEST(Library, Linked) {
  const int times = changed("shared") ? 10 : 1;
  EXPECT_NO_REGRESSION([&] { return e2e_divide(times); }, kOwnCode);
}

/// Fails in only one process: the second in which the library is the slow one, or the usual one.
TEST(Library, Unreliable) {
  const auto count = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "e2e_work"));
  const bool is_chosen = changed(count() > 1 ? "candidate" : "reference");
  const bool is_second = is_chosen && mkdir("first", 0700) != 0 && mkdir("second", 0700) == 0;
  ASSERT_FALSE(is_second && changed("asserts"));
  const auto step = [&] {
    if (is_second) {
      raise(SIGKILL);
    }
    return e2e_divide(1);
  };
  EXPECT_NO_REGRESSION(step, kOwnCode);
}

TEST(Library, Opened) {
  void* const plugin = dlopen("project/lib/plugin.so", RTLD_NOW);
  ASSERT_NE(plugin, nullptr);
  const auto divide = reinterpret_cast<decltype(&e2e_divide)>(dlsym(plugin, "e2e_divide"));
  EXPECT_NO_REGRESSION([&] { return divide(1); }, kOwnCode);
}

TEST(Library, Sampled) {
  const auto step = [] {
    if (struct sigaction sampled{}; changed("fragile") &&
                                    sigaction(SIGURG, nullptr, &sampled) == 0 &&
                                    sampled.sa_handler != SIG_DFL) {
      std::abort();
    }
    return e2e_divide(1);
  };
  EXPECT_NO_REGRESSION(step, kOwnCode);
}

int one() { return 1; }
int two() { return 2; }

TEST(Code, StartsOnCacheLines) {
  for (void* const function : {reinterpret_cast<void*>(one), reinterpret_cast<void*>(two),
                               dlsym(RTLD_NEXT, "e2e_divide"), dlsym(RTLD_NEXT, "e2e_work")}) {
    ASSERT_NE(function, nullptr);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(function) % 64, 0);
  }
}

}  // namespace
}  // namespace perfgate::e2e
