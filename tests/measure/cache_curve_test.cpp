#include "measure/cache_curve.h"

#include <gtest/gtest.h>

#include "support/fake_device.h"

namespace perfgate {
namespace {

TEST(CacheCurve, GivesTheTimeOfOneBlockWithinTwiceAsMuchDataEachTime) {
  FakeDevice cpu;
  FakeClock clock;  // By it, every pass takes as long.
  const std::vector<double> curve = time_cache_curve(cpu, clock);
  ASSERT_GE(curve.size(), 4);
  ASSERT_LE(curve.size(), 6);
  EXPECT_GT(curve.back(), 0);
  for (std::size_t size = 1; size < curve.size(); ++size) {
    EXPECT_DOUBLE_EQ(curve[size - 1], 2 * curve[size]);
  }
}

}  // namespace
}  // namespace perfgate
