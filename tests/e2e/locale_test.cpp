#include "sandbox.h"
#include "store/baseline_file.h"

namespace perfgate::e2e {
namespace {

TEST(E2eLocale, ADecimalCommaChangesNoFileAndNoVerdict) {
  Sandbox box(FIXTURE_BINARY, FIXTURE_LIST);
  if (box.run({"localedef", "-i", "de_DE", "-f", "ISO-8859-1", box.folder() / "de"}).code != 0) {
    GTEST_SKIP() << "needs localedef and the sources of locales";
  }
  box.variables.insert({{"LOCPATH", box.folder()}, {"LC_ALL", "de"}, {"E2E_CHANGES", "localised"}});
  ASSERT_TRUE(box.perfgate("record", "Step.Memory").exited(0));
  ASSERT_EQ(read_file(box.folder() / "decimal-point", 8), ",");
  EXPECT_EQ(read_baseline(box.baseline("Step.Memory")).memory.peak_bytes, 256 * 1024);

  box.variables["E2E_CHANGES"] = "";
  EXPECT_TRUE(box.perfgate("check", "Step.Memory").gave("Step.Memory", Verdict::kPass));
  box.variables["E2E_CHANGES"] = "localised extra";
  box.variables["PERFGATE_MEMORY_THRESHOLD"] = "2.5%";
  const Outcome direct = box.run({FIXTURE_BINARY, "--gtest_filter=Step.Memory"});
  EXPECT_TRUE(direct.says("now 512 KiB, +100.0%, threshold 2.5%"));
  EXPECT_EQ(direct.metric("Step.Memory", metric::kPeakMemory).threshold, 0.025);
}

}  // namespace
}  // namespace perfgate::e2e
