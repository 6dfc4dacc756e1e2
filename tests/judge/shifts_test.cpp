#include "judge/history/shifts.h"

#include <gtest/gtest.h>

#include <functional>

#include "support/random.h"

namespace perfgate {
namespace {

/// With a noise of 1%, where one run in 30 is disturbed.
std::vector<Shift> shifts_in(std::size_t runs, std::uint64_t seed,
                             const std::function<double(std::size_t)>& level) {
  Random random(seed);
  std::vector<double> values(runs);
  for (std::size_t run = 0; run < runs; ++run) {
    values[run] = 12 + level(run) + 0.01 * random.normal();
    values[run] += random.uniform() < 1.0 / 30 ? 0.2 * random.uniform() : 0;
  }
  return find_shifts(values, 0.0005);
}

TEST(Shifts, StepsOfThreeDeviationsAreFoundAndNoiseIsNot) {
  int found = 0;
  std::size_t false_changes = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const std::size_t step = 10 + seed % 80;
    for (const Shift& shift :
         shifts_in(100, seed, [&](std::size_t run) { return run >= step ? 0.03 : 0; })) {
      found += !shift.is_drift && shift.to + 2 >= step && shift.to <= step + 2 ? 1 : 0;
    }
    false_changes += shifts_in(100, seed, [](std::size_t /*run*/) { return 0; }).size();
  }
  EXPECT_GE(found, 180);
  EXPECT_LE(false_changes, 10) << "one in 2,000 points";
}

TEST(Shifts, ASlopeIsOneDriftAndAStepOnItIsStillAStep) {
  const auto slope = [](std::size_t run) { return 0.0005 * static_cast<double>(run); };
  const std::vector<Shift> drift = shifts_in(200, 1, slope);
  ASSERT_EQ(drift.size(), 1);
  EXPECT_TRUE(drift[0].is_drift);
  EXPECT_NEAR(drift[0].after - drift[0].before, 0.1, 0.01);
  const std::vector<Shift> both =
      shifts_in(200, 1, [&](std::size_t run) { return slope(run) + (run >= 120 ? 0.1 : 0); });
  const auto step = std::ranges::find(both, false, &Shift::is_drift);
  ASSERT_NE(step, both.end());
  EXPECT_EQ(step->to, 120);
}

TEST(Shifts, AnExactSeriesChangesAtOnceButNotForOneRun) {
  const std::vector<Shift> last = find_shifts({5, 5, 5, 5, 5, 5.1}, 0.002);
  ASSERT_EQ(last.size(), 1);
  EXPECT_EQ(last[0].to, 5);
  EXPECT_TRUE(find_shifts({5, 5, 5, 5, 6, 5, 5, 5, 5, 5, 5, 5}, 0.002).empty());
  EXPECT_TRUE(find_shifts({}, 0.002).empty());
}

}  // namespace
}  // namespace perfgate
