// Tests that are built with AddressSanitizer and coverage. They leak if they are told to.

#include <perfgate/core.h>

#include "fixture.h"

namespace perfgate::e2e {
namespace {

void leak_if_told() {
  for (int block = 0; block < 100 && changed("leak"); ++block) {
    [[maybe_unused]] const int* volatile lost = new int[100];
  }
}

TEST(Instrumented, Ordinary) { leak_if_told(); }

TEST(Instrumented, Measured) {
  leak_if_told();
  EXPECT_NO_REGRESSION([] { return std::string(1000, 'x'); }, untimed());
}

}  // namespace
}  // namespace perfgate::e2e
