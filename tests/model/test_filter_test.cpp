#include "model/test_filter.h"

#include <gtest/gtest.h>

namespace perfgate {
namespace {

using Names = std::vector<std::string>;

Names filtered(const std::string& filter) {
  return filter_tests({"BM_a/threads:2", "BM_a/-1", "t.py::test_x[a-b]", "t.py::test_x[c]"},
                      filter);
}

TEST(TestFilter, AWholeNameSelectsThatTestWhateverItHolds) {
  for (const char* name : {"BM_a/threads:2", "BM_a/-1", "t.py::test_x[a-b]"}) {
    EXPECT_EQ(filtered(name), Names{name});
    EXPECT_EQ(filtered("none:" + pattern_of(name)), Names{name});
  }
}

TEST(TestFilter, PatternsAreGoogleTestsAndMayLeaveOutTheFile) {
  EXPECT_EQ(filtered("BM_*-*threads*"), Names{"BM_a/-1"});
  EXPECT_EQ(filtered("-BM_*:*b]"), Names{"t.py::test_x[c]"});
  EXPECT_EQ(filtered("test_x[c]"), Names{"t.py::test_x[c]"});
  EXPECT_EQ(filtered("t.py::test_x*").size(), 2);
  EXPECT_EQ(filtered("test_x[a-z]"), Names{});
}

}  // namespace
}  // namespace perfgate
