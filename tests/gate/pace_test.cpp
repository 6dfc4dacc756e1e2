#include <gtest/gtest.h>

#include "gate/sampling.h"

namespace perfgate {
namespace {

TEST(Pace, ASlowStepGetsFewerRoundsAndSoonerInAHurry) {
  EXPECT_EQ(Pace{}.least_rounds(), 8);
  EXPECT_EQ(Pace{50e6}.least_rounds(), 8);
  EXPECT_FALSE(Pace{50e6}.is_slow());
  EXPECT_EQ((Pace{50e6, true}).least_rounds(), 4);
  EXPECT_TRUE((Pace{50e6, true}).is_slow());
  EXPECT_EQ(Pace{0.3e9}.least_rounds(), 2);  // Three would have no spread in their middle half.
  EXPECT_EQ(Pace{20e9}.least_rounds(), 2);
}

}  // namespace
}  // namespace perfgate
