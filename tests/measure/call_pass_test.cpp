#include "measure/call_pass.h"

#include <bit>
#include <random>
#include <set>

#include "measure/aside.h"
#include "measure/heap.h"
#include "support/expect.h"
#include "support/fake_device.h"

namespace perfgate {
namespace {

/// It is told how many calls came before it.
using Action = std::function<void(FakeDevice&, int)>;

Counts watch(const Action& step, const Action& before_each = {}, bool count_heap = true) {
  FakeDevice device;
  FakeClock clock;
  device.allocate(1000);
  int calls = 0;
  WatchedStep watched{.call = [&] { step(device, calls++); }, .count_heap = count_heap};
  if (before_each) {
    watched.before_each = [&] { before_each(device, calls); };
  }
  return watch_calls(device, clock, watched, {.calls = 256, .seconds = 1});
}

Memory count(const Action& step) { return watch(step, {}, /*count_heap=*/false).memory; }

void take_heap(std::size_t bytes) { heap::on_allocate(nullptr, bytes, nullptr); }
void free_heap(std::size_t bytes) { heap::on_free(nullptr, bytes); }

TEST(MemoryPass, KeepsTheFirstCallApartFromTheSteadyState) {
  const Memory memory = count([](FakeDevice& device, int index) {
    if (index == 0) {
      device.allocate(5000);  // A workspace, which is kept.
    }
    device.allocate(300);
    device.allocate(20);
    device.release(320);
  });
  EXPECT_EQ(memory.peak_bytes, 320);
  EXPECT_EQ(memory.total_bytes, 6320);
  EXPECT_EQ(memory.first_call_bytes, 5320);
  EXPECT_EQ(memory.allocations, 2);
  EXPECT_EQ(memory.leak_bytes, 0);
}

TEST(MemoryPass, WhatAStepSetsAsideIsInNoPeakAndIsNoLeak) {
  const Memory memory = count([](FakeDevice& device, int /*index*/) {
    device.allocate(300);
    set_aside(true);
    device.allocate(9000);
    device.release(8950);
    set_aside(false);
    device.allocate(20);
    device.release(320);
  });
  EXPECT_EQ(memory.peak_bytes, 320);
  EXPECT_EQ(memory.allocations, 2);
  EXPECT_EQ(memory.leak_bytes, 0);
}

TEST(MemoryPass, ALibrarysWorkspacesAreReportedApartWheneverTheyAreMade) {
  constexpr std::int64_t kWorkspace = 32 << 20;
  for (const int made_at : {0, 6}) {
    for (const bool before_the_peak : {true, false}) {
      const Memory memory = count([&](FakeDevice& device, int index) {
        const auto make_workspace = [&](bool now) {
          const std::int64_t bytes = now && index == made_at ? kWorkspace : 0;
          device.allocate(bytes);
          device.state.workspace_bytes = device.state.workspace_bytes.value_or(0) + bytes;
        };
        make_workspace(before_the_peak);
        device.allocate(300);
        device.release(300);
        make_workspace(!before_the_peak);
      });
      EXPECT_EQ(memory, (Memory{300, 1300, 300, 0, 3, 0, kWorkspace, {}, {}, {}, 256}));
    }
  }
}

TEST(MemoryPass, ALeakIsTheGrowthPerStep) {
  EXPECT_EQ(count([](FakeDevice& device, int) { device.allocate(4); }).leak_bytes, 4);
  EXPECT_EQ(
      count([](FakeDevice& device, int index) { device.allocate(index % 2 * 64); }).leak_bytes, 32);
}

TEST(MemoryPass, ALargeLeakIsNotFollowedUntilMemoryRunsOut) {
  constexpr std::int64_t kLeak = std::int64_t{256} << 20;
  const Memory memory = count([](FakeDevice& device, int) { device.allocate(kLeak); });
  EXPECT_EQ(memory.leak_bytes, kLeak);
  EXPECT_LT(memory.total_bytes, 16 * kLeak);
}

TEST(MemoryPass, AResultThatReplacesTheLastIsNoLeak) {
  const Memory memory = count([](FakeDevice& device, int index) {
    device.allocate(64);
    device.release(index == 0 ? 0 : 64);
  });
  EXPECT_EQ(memory.leak_bytes, 0);
  EXPECT_EQ(memory.total_bytes, 1128);
}

TEST(MemoryPass, ACacheThatFillsIsNoLeak) {
  const Memory memory =
      count([](FakeDevice& device, int index) { device.allocate(index < 50 ? 10 : 0); });
  EXPECT_EQ(memory.leak_bytes, 0);
  EXPECT_EQ(memory.total_bytes, 1500);
}

TEST(MemoryPass, APeakOnOneCallInAHundredIsSeenButNotAmongTheEarlyCalls) {
  const Counts counts = watch([](FakeDevice& device, int index) {
    const std::int64_t bytes = index % 100 == 99 ? 7000 : 10;
    device.allocate(bytes);
    take_heap(2 * bytes);
    free_heap(2 * bytes);
    device.release(bytes);
  });
  EXPECT_EQ(counts.memory.peak_bytes, 7000);
  EXPECT_EQ(counts.memory.heap_peak_bytes, 14'000);
  EXPECT_EQ(counts.early_memory.value().peak_bytes, 10);
}

TEST(MemoryPass, ALeakIsSeenWhateverItsPeriodUpToThePass) {
  for (const int period : {3, 64, 100, 200, 224}) {
    const Memory memory = watch([&](FakeDevice& device, int index) {
                            const bool now = (index + 1) % period == 0;
                            device.allocate(now ? 64 << 10 : 0);
                            take_heap(now ? 64 : 0);
                          }).memory;
    EXPECT_NEAR(memory.leak_bytes, 65536.0 / period, 0.3 * 65536 / period) << period;
    EXPECT_GT(memory.heap_leak_bytes, 0) << period;
  }
}

TEST(MemoryPass, AVectorThatDoublesLeaks) {
  const auto append = [](FakeDevice&, int index) {
    take_heap(std::has_single_bit(static_cast<unsigned>(index)) ? 8 * index : 0);
  };
  EXPECT_GT(watch(append).memory.heap_leak_bytes, 0);
}

TEST(MemoryPass, ABufferThatIsEmptiedNowAndThenIsNoLeakAndHidesNone) {
  for (const int period : {7, 100, 250, 400}) {
    for (const std::size_t leak : {0, 64}) {
      const auto step = [&](FakeDevice&, int index) {
        take_heap(100 + leak);
        free_heap((index + 1) % period == 0 ? 100 * period : 0);
      };
      EXPECT_EQ(watch(step).memory.heap_leak_bytes > 0, leak > 0) << period;
    }
  }
}

TEST(MemoryPass, OneLateAllocationIsNoLeakHoweverLarge) {
  const auto step = [](FakeDevice& device, int index) {
    device.allocate(index == 100 ? std::int64_t{4} << 30 : 0);
  };
  EXPECT_EQ(count(step).leak_bytes, 0);
}

TEST(MemoryPass, GradientsThatAccumulateForALargeOptimizerAreNoLeak) {
  constexpr std::int64_t kModel = std::int64_t{4} << 30;
  const auto step = [](FakeDevice& device, int index) {
    device.allocate(index % 8 == 0 ? kModel : 0);
    device.allocate(index == 7 ? 2 * kModel : 0);
    device.release(index % 8 == 7 ? kModel : 0);
  };
  EXPECT_EQ(count(step).leak_bytes, 0);
}

TEST(MemoryPass, WhatEarlyCallsTakeOrKeepIsCounted) {
  const Memory memory = watch([](FakeDevice& device, int index) {
                          device.allocate(index == 2 ? 900 : 0);
                          device.release(index == 2 ? 900 : 0);
                          take_heap(index < 100 ? 1000 : 0);
                        }).memory;
  EXPECT_EQ(memory.first_call_bytes, 900);
  EXPECT_EQ(memory.heap_total_bytes, 100'000);
  EXPECT_EQ(memory.heap_leak_bytes, 0);
}

/// For a step of 2 ms, of which 256 calls are watched.
Counts follow(const std::function<void(int)>& step, const std::function<Resources()>& resources) {
  FakeDevice device;
  FakeClock clock;
  int calls = 0;
  const auto call = [&] {
    clock.sleep(2'000'000);
    step(calls++);
  };
  return watch_calls(device, clock, {.call = call, .count_heap = true, .read_resources = resources},
                     {.calls = 256, .seconds = 6, .cache_seconds = 60});
}

TEST(MemoryPass, ACacheThatFillsLongAfterThePassIsNoLeakAndCountsInTheTotal) {
  constexpr std::int64_t kEntry = 250'000;
  std::set<int> widths;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same widths in every run.
  const auto convolve = [&](int /*index*/) {
    take_heap(widths.insert(static_cast<int>(random() % 512)).second ? kEntry : 0);
  };
  const Counts counts = follow(convolve, {});
  EXPECT_TRUE(counts.fills_cache);
  EXPECT_EQ(counts.memory.heap_leak_bytes, 0);
  EXPECT_EQ(counts.memory.heap_total_bytes, 512 * kEntry);

  int calls = 0;
  const auto leak = [&](int /*index*/) {
    ++calls;
    take_heap(64);
  };
  EXPECT_EQ(follow(leak, {}).memory.heap_leak_bytes, 64);
  EXPECT_LT(calls, 5000);
}

TEST(MemoryPass, WhatASourceCanLetGoIsNoLeakAndHidesNone) {
  for (const std::size_t leak : {0, 24}) {
    FakeDevice device;
    FakeClock clock;
    std::size_t cached = 100'000;  // Before the pass.
    WatchedStep watched{.count_heap = true};
    watched.call = [&] {
      take_heap(500 + leak);
      cached += 500;
    };
    watched.let_go = [&] { free_heap(std::exchange(cached, 0)); };
    const Counts counts = watch_calls(device, clock, watched, {.calls = 256, .seconds = 1});
    EXPECT_EQ(counts.memory.heap_leak_bytes, leak);
    EXPECT_FALSE(counts.fills_cache);
  }
}

// As oneDNN's does, over more shapes than it holds.
TEST(MemoryPass, AFullCacheMayCreepButHidesNoLeak) {
  const auto leak_of = [](int filled, std::size_t entry, std::size_t later) {
    return follow([&](int index) { take_heap(index < filled ? entry : later); }, {})
        .memory.heap_leak_bytes;
  };
  EXPECT_EQ(leak_of(340, 48'000, 5), 0);
  EXPECT_EQ(leak_of(340, 48'000, 64), 64);
  EXPECT_EQ(leak_of(50, 2'000'000, 5), 5);
}

TEST(MemoryPass, ResourcesLeakOnlyIfTheyKeepGrowing) {
  const auto leak_of = [](const std::function<Resources(std::int64_t)>& after) {
    std::int64_t calls = 0;
    return follow([&](int /*index*/) { ++calls; }, [&] { return after(calls); });
  };
  const auto count = [&](const auto& after) { return leak_of(after).memory.resource_leak; };
  EXPECT_EQ(leak_of([](auto calls) { return Resources{calls, 0, 32768 * calls}; }).resource_leak,
            (ResourceLeak{1, 0, 32768}));
  EXPECT_EQ(count([](auto calls) { return Resources{0, calls / 100, 0}; }), 1);
  EXPECT_EQ(count([](auto calls) { return Resources{calls % 100, 0, 0}; }), 0);
  EXPECT_EQ(count([](auto calls) { return Resources{0, std::min<long>(calls, 64), 0}; }), 0);
  EXPECT_EQ(count([](auto calls) { return Resources{0, 0, calls > 100 ? 8L << 30 : 0}; }), 0);
}

TEST(MemoryPass, ALeakOfThreadsIsNotFollowedUntilTheyRunOut) {
  std::int64_t threads = 0;
  const Counts counts =
      follow([&](int /*index*/) { threads += 4; }, [&] { return Resources{0, threads, 0}; });
  EXPECT_EQ(counts.memory.resource_leak, 4);
  EXPECT_LT(threads, 500);
}

TEST(CallPass, TracesOnceACacheHasFilledInABriefPassToo) {
  for (const auto& [filled, wanted] : {std::pair(0, 10), {20, 30}, {1000, 130}}) {
    for (const bool brief : {false, true}) {
      FakeDevice device;
      FakeClock clock;
      int calls = 0;
      std::vector<int> traced;
      const auto call = [&] { device.allocate(++calls <= filled ? 10 : 0); };
      const auto traced_call = [&] {
        call();
        traced.push_back(calls);
      };
      watch_calls(device, clock, {.call = call, .traced_call = traced_call}, {brief, 16});
      EXPECT_EQ(traced, std::vector{wanted});
    }
  }
}

TEST(MemoryPass, BeforeEachCountsInNothingAndHidesNoLeak) {
  const auto take = [](std::int64_t bytes, std::int64_t freed) {
    return [=](FakeDevice& device, int) {
      device.allocate(bytes);
      device.release(freed);
    };
  };
  const Memory refilled = watch(take(10, 10), take(9000, 9000)).memory;
  EXPECT_EQ(refilled.peak_bytes, 10);
  EXPECT_EQ(refilled.first_call_bytes, 10);
  EXPECT_EQ(refilled.allocations, 1);
  EXPECT_EQ(watch(take(50, 0), take(0, 50)).memory.leak_bytes, 0);
  EXPECT_EQ(watch(take(0, 50), take(50, 0)).memory.leak_bytes, 0);
  EXPECT_EQ(watch(take(0, 0), take(50, 0)).memory.leak_bytes, 0);
  EXPECT_EQ(watch(take(58, 0), take(0, 50)).memory.leak_bytes, 8);
  EXPECT_EQ(watch(take(8, 50), take(50, 0)).memory.leak_bytes, 8);
}

TEST(CallPass, SeesMoreCallsOfAFasterStepAndThenAsManyAsTheReference) {
  const auto calls_of = [](std::int64_t step_ns, std::int64_t wanted = 0) {
    FakeDevice device;
    FakeClock clock;
    const WatchedStep step{.call = [&] { clock.sleep(step_ns); }};
    return watch_calls(device, clock, step, {.calls = wanted, .seconds = 6}).memory.calls;
  };
  EXPECT_EQ(calls_of(100), 131'072);
  EXPECT_EQ(calls_of(200'000), 1024);
  EXPECT_EQ(calls_of(10'000'000), 256);
  EXPECT_EQ(calls_of(40'000'000), 128);
  EXPECT_EQ(calls_of(2'000'000'000), 16);
  EXPECT_EQ(calls_of(100, 512), 512);
  EXPECT_EQ(calls_of(2'000'000, 2048), 2048);
  EXPECT_EQ(calls_of(2'000'000'000, 2048), 16);
}

TEST(CallPass, OnlyALongPassOfGrosslySlowCallsIsCutShort) {
  const auto calls_of = [](std::int64_t call_ns, const CallPlan& plan) {
    FakeDevice device;
    FakeClock clock;
    std::int64_t calls = 0;
    const auto call = [&] {
      clock.now += call_ns;
      ++calls;
    };
    const bool is_cut_short = watch_calls(device, clock, {.call = call}, plan).is_cut_short;
    return std::pair(calls, is_cut_short);
  };
  using Made = std::pair<std::int64_t, bool>;
  const CallPlan plan{.calls = 256, .seconds = 6, .gross_ns = 15e6};
  EXPECT_EQ(calls_of(20'000'000, plan), Made(16, true));
  EXPECT_EQ(calls_of(14'000'000, plan), Made(256, false));
  EXPECT_EQ(calls_of(2'000'000, {.calls = 256, .seconds = 6, .gross_ns = 1e3}), Made(256, false));
  EXPECT_EQ(calls_of(2'000'000'000, {.brief = true, .calls = 1}), Made(1, false));
}

}  // namespace
}  // namespace perfgate
