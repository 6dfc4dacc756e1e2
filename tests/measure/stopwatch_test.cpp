#include "measure/stopwatch.h"

#include <gtest/gtest.h>

#include "support/fake_device.h"

namespace perfgate {
namespace {

constexpr double kReadingsNs = 10 * FakeClock::kReadingNs;

TEST(Stopwatch, LeavesOutAnAsideAndTakesOffOnlyTheWaitsOutsideIt) {
  FakeDevice cpu;
  FakeClock clock;
  const Stopwatch stopwatch(cpu, clock, Stopwatch::Watch::kHostAlone);
  clock.now += 10'000;
  set_aside(true);
  clock.now += 500'000;
  clock.preempt(70'000);
  set_aside(false);
  clock.now += 20'000;
  clock.preempt(4'000);
  const Lap lap = stopwatch.stop();
  EXPECT_NEAR(lap.host_ns, 30'000, kReadingsNs);
  EXPECT_NEAR(lap.aside_ns, 570'000, kReadingsNs);
}

TEST(Stopwatch, ATimeThatTheStepTellsStandsForThatLapAlone) {
  FakeDevice cpu;
  FakeClock clock;
  for (const bool tells : {true, false}) {
    const Stopwatch stopwatch(cpu, clock, Stopwatch::Watch::kHostAlone);
    clock.now += 10'000;
    if (tells) {
      told_ns() = 3'000;
    }
    const Lap lap = stopwatch.stop().as_told();
    EXPECT_NEAR(lap.device_ns, tells ? 3'000 : 10'000, kReadingsNs);
    EXPECT_NEAR(lap.host_ns + lap.aside_ns, 10'000, kReadingsNs);
  }
}

}  // namespace
}  // namespace perfgate
