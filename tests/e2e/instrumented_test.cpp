// What reports as a process ends does so under ctest too.

#include "sandbox.h"

namespace perfgate::e2e {
namespace {

class E2eInstrumented : public testing::TestWithParam<const char*> {
 protected:
  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_P(E2eInstrumented, ItWritesItsCoverageAndFailsOnALeak) {
  box.variables["GCOV_PREFIX"] = box.folder() / "coverage";
  box.variables["ASAN_OPTIONS"] = "detect_leaks=1";
  if (box.run({FIXTURE_BINARY, "--gtest_list_tests"}).code != 0) {
    GTEST_SKIP() << "the sanitizer does not run on this machine";
  }
  std::filesystem::remove_all(box.folder() / "coverage");
  EXPECT_TRUE(box.ctest(GetParam()).exited(0));
  EXPECT_TRUE(box.run({"find", "coverage", "-name", "*.gcda"}).says(".gcda"));

  box.variables["E2E_CHANGES"] = "leak";
  const Outcome leaking = box.ctest(GetParam());
  EXPECT_TRUE(leaking.ctest_shows(GetParam(), "Failed"));
  EXPECT_TRUE(leaking.says("AddressSanitizer"));
}

INSTANTIATE_TEST_SUITE_P(, E2eInstrumented,
                         testing::Values("Instrumented.Ordinary", "Instrumented.Measured"));

}  // namespace
}  // namespace perfgate::e2e
