#include "measure/plain_pass.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/mman.h>

#include <memory>
#include <thread>
#include <vector>

#include "io/system.h"
#include "measure/process_tree.h"
#include "support/fake_device.h"

namespace perfgate {
namespace {

void burn(std::int64_t ns) {
  const std::int64_t end = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
  while (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end) {
  }
}

/// They are resident for as long as the result lives.
std::shared_ptr<void> fault_in(std::size_t pages) {
  void* const block = mmap(nullptr, pages * 4096, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return {block, [pages](void* mapped) { munmap(mapped, pages * 4096); }};
}

Footprint footprint_of(const std::function<void()>& step,
                       const std::function<void()>& before_each = {}, Device* on = nullptr) {
  FakeDevice device;
  SystemClock clock;
  const auto loop = [&](std::int64_t calls) {
    for (; calls > 0; --calls) {
      step();
    }
  };
  return run_plain(on != nullptr ? *on : device, clock, {loop, before_each, [] { return 0; }},
                   {.calls = 16});
}

/// Spins for as long as it lives.
std::jthread spin_as(const char* name) {
  std::jthread thread([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
    }
  });
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

TEST(PlainPass, CountsTheFaultsOfEveryCallButNotOfTheFirstOrOfBeforeEach) {
  int calls = 0;
  const Footprint footprint =
      footprint_of([&] { fault_in(++calls == 1 ? 400 : 20); }, [] { fault_in(100); });
  EXPECT_NEAR(footprint[Cost::kPageFaults], 20, 2);
  EXPECT_EQ(footprint[Cost::kCalls], 16);
}

TEST(PlainPass, AHeapThatGrowsByAFewPagesIsGivenTimeToSettle) {
  FakeDevice device;
  FakeClock clock;
  int made = 0;
  const auto loop = [&](std::int64_t calls) {
    for (; calls > 0; --calls) {
      clock.sleep(20'000'000);
      if (++made <= 8) {
        fault_in(3);
      }
    }
  };
  const Footprint footprint = run_plain(device, clock, {loop, {}, [] { return 0; }}, {});
  EXPECT_LT(footprint[Cost::kPageFaults], 1);
  EXPECT_GE(footprint[Cost::kCalls], 16);
}

TEST(PlainPass, FaultsAreNotCountedIfTheyGrowAHeapThatHasNoTimeToSettle) {
  const auto footprint_with = [](std::size_t temporary_pages) {
    FakeDevice device;
    FakeClock clock;
    std::vector<std::shared_ptr<void>> heap;
    const auto loop = [&](std::int64_t calls) {
      for (; calls > 0; --calls) {
        clock.sleep(200'000'000);
        heap.push_back(fault_in(400));
        fault_in(temporary_pages);
      }
    };
    return run_plain(device, clock, {loop, {}, [] { return 0; }}, {});
  };
  EXPECT_EQ(footprint_with(1)[Cost::kCalls], 8);
  EXPECT_LT(footprint_with(1)[Cost::kPageFaults], 150);
  EXPECT_NEAR(footprint_with(400)[Cost::kPageFaults], 400, 150);
}

TEST(PlainPass, FaultsRecurIfBeforeEachGivesTheirPagesBack) {
  std::shared_ptr<void> result;
  const Footprint footprint = footprint_of([&] { result = fault_in(400); }, [&] { result = {}; });
  EXPECT_NEAR(footprint[Cost::kPageFaults], 400, 100);
}

TEST(PlainPass, AStepThatSleepsKeepsNoCoreBusy) {
  const auto nap = [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); };
  const Footprint footprint = footprint_of(nap);
  EXPECT_LT(footprint[Cost::kBusyCores], 0.5);
  EXPECT_NEAR(footprint[Cost::kSleeps], 1, 0.5);
}

TEST(PlainPass, AThreadThatSpinsIsAWholeCoreWhateverItGets) {
  const cpu_set_t before = cores_of(0);
  if (CPU_COUNT(&before) < 2) {
    GTEST_SKIP() << "it needs a second core";
  }
  const std::jthread spinner = spin_as("poller");
  const Footprint footprint = footprint_of([] { burn(2'000'000); });
  EXPECT_GT(footprint[Cost::kBusyCores], 1.8);
  EXPECT_LE(footprint[Cost::kBusyCores], CPU_COUNT(&before));
  EXPECT_GT(footprint[Cost::kIdleCores], 0.9);
  const cpu_set_t after = cores_of(0);
  EXPECT_TRUE(CPU_EQUAL(&before, &after));  // They were tried on one core.
}

TEST(PlainPass, ThreadsThatComeAndGoAreCounted) {
  const Footprint footprint = footprint_of([] { std::jthread(burn, 5'000'000).join(); });
  EXPECT_GT(footprint[Cost::kBusyCores], 0.15);
  EXPECT_GE(footprint[Cost::kWorkingThreads], 1);
}

TEST(PlainPass, OnAGpuNeitherTheWaitNorTheDriversThreadsAddACore) {
  struct : FakeDevice {
    [[nodiscard]] bool asynchronous() const override { return true; }
  } gpu;
  const auto wait = [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
  const std::jthread driver = spin_as("cuda-EvtHandlr");
  EXPECT_NEAR(footprint_of(wait, {}, &gpu)[Cost::kBusyCores], 1, 0.2);
  const std::jthread own = spin_as("loader");
  EXPECT_NEAR(footprint_of(wait, {}, &gpu)[Cost::kBusyCores], 2, 0.2);
}

}  // namespace
}  // namespace perfgate
