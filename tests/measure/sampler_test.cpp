#include <algorithm>

#include "judge/summary.h"
#include "measure/sampler.h"
#include "support/expect.h"
#include "support/fake_device.h"

namespace perfgate {
namespace {

constexpr std::int64_t kMillisecond = 1'000'000;

Subject repeat(const std::function<void()>& step) {
  return {.loop = [step](std::int64_t iterations) {
    for (; iterations > 0; --iterations) {
      step();
    }
  }};
}

double in_milliseconds(const Rounds& rounds) { return mean(rounds.at(series::kCase)) / 1e6; }

class SamplerTest : public testing::Test {
 protected:
  Subject taking(std::int64_t nanoseconds) {
    return {.loop = [this, nanoseconds](std::int64_t count) { clock.now += count * nanoseconds; }};
  }

  Timings time_on(Device& device, const std::function<void()>& step, double slowdown = 0,
                  bool flush_cache = false) {
    Sampler sampler(device, clock, flush_cache);
    sampler.add(series::kCase, repeat(step), 0);
    return sampler.sample({.series = {series::kCase}, .min_rounds = 8, .slowdown = {slowdown}});
  }

  FakeClock clock;
  FakeDevice cpu;
  FakeGpu gpu{clock};
};

TEST_F(SamplerTest, WarmsUpForAsLongAsTheStepGetsFaster) {
  std::int64_t step_ns = 20 * kMillisecond;
  const Timings timings = time_on(cpu, [&] {
    clock.now += step_ns;
    step_ns = std::max(step_ns * 97 / 100, 2 * kMillisecond);
  });
  EXPECT_NEAR(in_milliseconds(timings.rounds), 2, 0.01);
}

TEST_F(SamplerTest, ASteadyStepIsWarmAtOnce) {
  Sampler(cpu, clock, false).add(series::kCase, taking(kMillisecond), 0);
  EXPECT_LT(clock.now, 100 * kMillisecond);
}

TEST_F(SamplerTest, ASlowStepWarmsUpFromItsEarlierCallAndNoStepDoesSoTwice) {
  const auto seconds_after = [&](double earlier_ns, bool is_warm = false) {
    Sampler sampler(cpu, clock, false);
    Subject subject = taking(1000 * kMillisecond);
    subject.earlier_ns = earlier_ns;
    subject.is_warm = is_warm;
    const std::int64_t start = clock.now;
    sampler.add(series::kCase, subject, 0);
    sampler.add(series::kCase, subject, 0);
    return (clock.now - start) / (1000 * kMillisecond);
  };
  EXPECT_EQ(seconds_after(1.05e9), 1);
  EXPECT_EQ(seconds_after(3e9), 2);
  EXPECT_EQ(seconds_after(0), 2);
  EXPECT_EQ(seconds_after(1.05e9, /*is_warm=*/true), 0);
  EXPECT_EQ(seconds_after(0, /*is_warm=*/true), 2);
}

TEST_F(SamplerTest, ASliceLastsAboutAMillisecondOrOneStep) {
  Sampler sampler(cpu, clock, false);
  const std::int64_t iterations = sampler.add("short", taking(100), 0);
  EXPECT_GE(iterations, 2'500);
  EXPECT_LE(iterations, 40'000);
  EXPECT_EQ(sampler.add("long", taking(50 * kMillisecond), 0), 1);
  EXPECT_GE(sampler.add("empty", taking(0), 0), iterations);
}

TEST_F(SamplerTest, KeepsABaselinesIterationsUnlessTheyAreFarOff) {
  Sampler sampler(cpu, clock, false);
  EXPECT_EQ(sampler.add("near", taking(1000), 777), 777);
  EXPECT_EQ(sampler.add("far", taking(50 * kMillisecond), 777), 1);
}

TEST_F(SamplerTest, SubjectsTakeTurnsInAbbaOrderEachAfterItsReset) {
  Sampler sampler(cpu, clock, false);
  std::string log;
  for (const std::string name : {"A", "B"}) {
    Subject subject = taking(50 * kMillisecond);
    subject.reset = [&log, name] { log += name; };
    sampler.add(name, subject, 0);
  }
  log.clear();
  const Timings timings = sampler.sample({.series = {"A", "B"}, .min_rounds = 4});
  EXPECT_EQ(log, "ABBAABBA");
  EXPECT_EQ(timings.rounds.at("B").size(), 4U);
  EXPECT_TRUE(timings.host_rounds.empty());
  EXPECT_ERROR(sampler.sample({.series = {"C"}}), "\"C\"", "not prepared");
}

TEST_F(SamplerTest, SamplesUntilThePlannedTimeIsUp) {
  Sampler sampler(cpu, clock, false);
  sampler.add("A", taking(30 * kMillisecond), 0);
  EXPECT_EQ(sampler.sample({.series = {"A"}, .seconds = 1}).rounds.at("A").size(), 34U);
}

TEST_F(SamplerTest, PreemptionIsSubtractedButASleepIsNot) {
  const Timings timings = time_on(cpu, [&] {
    clock.now += 2 * kMillisecond;  // Work.
    clock.preempt(7 * kMillisecond);
    clock.now += kMillisecond;  // A sleep: off the core, but not waiting for it.
  });
  EXPECT_NEAR(in_milliseconds(timings.rounds), 3, 0.01);
}

TEST_F(SamplerTest, TurnsThatItsOwnThreadTakesAreInEverySliceOfTheStepAndInNoControl) {
  // On a shared core, its own thread and a stranger each get 8 ms for every 8 ms that it works.
  std::int64_t calls = 0;
  Subject subject = repeat([&] {
    clock.now += kMillisecond / 10;
    if (++calls % 80 == 0) {
      clock.wait_behind_own_thread(8 * kMillisecond);
      clock.preempt(8 * kMillisecond);
    }
  });
  Sampler sampler(cpu, clock, false);
  sampler.add(series::kCase, subject, /*preferred=*/10);
  subject.is_control = true;
  EXPECT_EQ(sampler.add(series::kReplay, subject, 0), 10);
  const Timings timings =
      sampler.sample({.series = {series::kCase, series::kReplay}, .min_rounds = 40});
  EXPECT_NEAR(central_mean(timings.rounds.at(series::kCase)), 200'000, 10'000);
  EXPECT_NEAR(central_mean(timings.own_wait_shares), 0.5, 0.03);
  EXPECT_NEAR(std::ranges::max(timings.rounds.at(series::kReplay)), 100'000, 100);
}

TEST_F(SamplerTest, AHelpersWorkStaysInWhileAStrangerHasTheCoreButItsSpinningDoesNot) {
  const Timings yielding = time_on(cpu, [&] {
    clock.now += 10'000;
    clock.preempt(4 * kMillisecond);
    clock.helper_ns += 600'000;
  });
  EXPECT_NEAR(in_milliseconds(yielding.rounds), 0.6, 0.001);

  int calls = 0;
  const Timings spinning = time_on(cpu, [&] {
    const std::int64_t wait_ns = ++calls % 2 * 4 * kMillisecond;
    clock.now += kMillisecond;
    clock.preempt(wait_ns);
    clock.helper_ns += kMillisecond + wait_ns;
  });
  EXPECT_NEAR(in_milliseconds(spinning.rounds), 1, 0.001);

  const Timings always_disturbed = time_on(cpu, [&] {
    clock.now += 100 * kMillisecond;
    clock.preempt(200 * kMillisecond);
    clock.helper_ns += 300 * kMillisecond;
  });
  EXPECT_NEAR(in_milliseconds(always_disturbed.rounds), 100, 0.001);
}

TEST_F(SamplerTest, AHelpersWaitBehindAStrangerIsTakenOutDownToTheFastestCall) {
  const auto with_waits = [&](std::int64_t held_up_ns, std::int64_t helper_wait_ns) {
    int calls = 0;
    return in_milliseconds(time_on(cpu, [&] {
                             const int disturbed = ++calls > 3 ? 1 : 0;
                             clock.now += kMillisecond + disturbed * held_up_ns;
                             clock.helper_wait += disturbed * helper_wait_ns;
                           }).rounds);
  };
  EXPECT_NEAR(with_waits(4 * kMillisecond, 4 * kMillisecond), 1, 0.001);
  EXPECT_NEAR(with_waits(0, 4 * kMillisecond), 1, 0.001);
  EXPECT_NEAR(with_waits(4 * kMillisecond, kMillisecond), 4, 0.001);
}

TEST_F(SamplerTest, RoundsInWhichThreadsShareACoreAreTakenAgainForAWhile) {
  // Two threads work for 2 ms each, and a lock makes that 3 ms where each has a core.
  const auto with_burst = [&](std::int64_t burst_ns) {
    return time_on(cpu, [&, end = clock.now + burst_ns] {
      const bool shares_core = clock.now < end;
      clock.now += (shares_core ? 2 : 3) * kMillisecond;
      clock.preempt(shares_core ? 2 * kMillisecond : 0);
      clock.helper_ns += 2 * kMillisecond;
    });
  };
  const Timings brief = with_burst(500 * kMillisecond);
  EXPECT_NEAR(in_milliseconds(brief.rounds), 3, 0.001);
  EXPECT_EQ(brief.starved_rounds, 0);
  const std::int64_t start = clock.now;
  EXPECT_EQ(with_burst(60'000 * kMillisecond).starved_rounds, 8);
  EXPECT_LT(clock.now - start, 1200 * kMillisecond);
}

TEST_F(SamplerTest, AnInjectedSlowdownIsInProportionAndSparesTheControl) {
  Sampler sampler(cpu, clock, false);
  sampler.add(series::kCase, taking(10'000), 0);
  sampler.add(series::kReplay, taking(10'000), 0);
  const Timings timings =
      sampler.sample({.series = {series::kCase, series::kReplay}, .slowdown = {0.1}});
  EXPECT_NEAR(mean(timings.rounds.at(series::kCase)), 11'000, 10);
  EXPECT_NEAR(mean(timings.rounds.at(series::kReplay)), 10'000, 10);
}

TEST_F(SamplerTest, AnInjectedSlowdownIsWholeThoughANeighbourTakesTheCoreMeanwhile) {
  struct SharedCore : FakeClock {
    std::int64_t now_ns() override {
      preempt(kReadingNs);
      return FakeClock::now_ns();
    }
  } shared;
  Sampler sampler(cpu, shared, false);
  sampler.add(series::kCase, repeat([&] { shared.now += kMillisecond; }), 0);
  const Timings timings = sampler.sample({.series = {series::kCase}, .slowdown = {0.5}});
  EXPECT_NEAR(in_milliseconds(timings.rounds), 1.5, 0.01);
}

TEST_F(SamplerTest, OnAGpuAnInjectedSlowdownShowsOnBothClocks) {
  const Timings timings = time_on(gpu, [&] { gpu.launch(2 * kMillisecond); }, 0.1);
  EXPECT_NEAR(in_milliseconds(timings.rounds), 2.2, 0.02);
  EXPECT_NEAR(in_milliseconds(timings.host_rounds), 2.2, 0.02);
}

TEST_F(SamplerTest, AFlushComesBeforeEveryStepAndIsNotTimed) {
  int warm_steps = 0;
  const auto step = [&] {
    warm_steps += gpu.cache_is_cold ? 0 : 1;
    gpu.launch(kMillisecond / 10);
  };
  const Timings timings = time_on(gpu, step, 0, /*flush_cache=*/true);
  EXPECT_EQ(warm_steps, 0);
  EXPECT_NEAR(in_milliseconds(timings.rounds), 0.1, 0.01);
  EXPECT_NEAR(in_milliseconds(timings.host_rounds), 0.1, 0.01);
}

TEST_F(SamplerTest, EachSliceIsInOneNamedRange) {
  std::vector<std::string> during_last_step;
  time_on(gpu, [&] {
    during_last_step = gpu.ranges;
    gpu.launch(kMillisecond);
  });
  EXPECT_EQ(during_last_step, std::vector<std::string>{series::kCase});
  EXPECT_TRUE(gpu.ranges.empty());
}

TEST_F(SamplerTest, BeforeEachComesBeforeEveryCallAndIsInNoClock) {
  for (Device* const device : {static_cast<Device*>(&cpu), static_cast<Device*>(&gpu)}) {
    bool prepared = false;
    const auto work = [&](std::int64_t nanoseconds, const char* kernel) {
      device == &gpu ? gpu.launch(nanoseconds, kernel) : clock.sleep(nanoseconds);
    };
    Subject subject = repeat([&] {
      EXPECT_TRUE(std::exchange(prepared, false));
      work(50'000, "step");
    });
    subject.before_each = [&] {
      EXPECT_FALSE(std::exchange(prepared, true));
      work(200'000, "refill");
    };
    Sampler sampler(*device, clock, false);
    EXPECT_EQ(sampler.add(series::kCase, subject, device == &gpu ? 4 : 0), device == &gpu ? 1 : 4);
    SamplePlan plan{.series = {series::kCase}, .min_rounds = 8};
    EXPECT_NEAR(in_milliseconds(sampler.sample(plan).rounds), 0.053, 0.003);
    plan.kernels = true;
    if (device == &gpu) {
      EXPECT_EQ(sampler.sample(plan).kernels, (Profile{{"step", 1}}));
    }
  }
}

}  // namespace
}  // namespace perfgate
