// The real scheduler, on one core. Times are held against processor time, and not the machine's
// speed.

#include "measure/crowd.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <semaphore>
#include <thread>

#include "io/system.h"
#include "measure/stopwatch.h"
#include "process/child.h"
#include "support/expect.h"
#include "support/fake_device.h"

namespace perfgate {
namespace {

TEST(TimeOnCores, ThreadsThatHaveACoreEachNeedNoMore) {
  EXPECT_EQ(time_on_cores({100}, 0, 1), 0);
  EXPECT_EQ(time_on_cores({100, 900}, 0, 2), 0);
}

TEST(TimeOnCores, MoreThreadsShareThem) {
  EXPECT_EQ(time_on_cores({25, 600}, 0, 1), 625);
  EXPECT_EQ(time_on_cores({100, 100, 100, 100}, 0, 2), 200);
  EXPECT_EQ(time_on_cores({100}, 300, 2), 200);
}

TEST(TimeOnCores, OneThatSpunWhileAStrangerHadTheOtherCoreAddsNothing) {
  EXPECT_EQ(time_on_cores({100, 4000, 3}, 0, 2), 103);
}

void work_for(std::int64_t nanoseconds) {
  for (const std::int64_t end = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) + nanoseconds;
       read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
  }
}

class OneCore : public testing::Test {
 protected:
  static constexpr std::int64_t kWorkNs = 200'000'000;

  OneCore() {
    sched_getaffinity(0, sizeof all_, &all_);
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  }
  ~OneCore() override { sched_setaffinity(0, sizeof all_, &all_); }

  static Lap time(const std::function<void()>& step) {
    FakeDevice cpu;
    SystemClock clock;
    const Stopwatch stopwatch(cpu, clock, Stopwatch::Watch::kHostAlone);
    step();
    return stopwatch.stop();
  }

 private:
  cpu_set_t all_{};
};

TEST_F(OneCore, TheWaitBehindAThreadThatPollsStaysIn) {
  const std::jthread poller([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
    }
  });
  EXPECT_TRUE(SystemClock().crowd_outnumbers_cores());
  EXPECT_GT(time([] { work_for(kWorkNs); }).host_ns, 1.5 * kWorkNs);
}

TEST_F(OneCore, SoDoesTheWaitBehindAChild) {
  const Child poller([] { work_for(1000 * kWorkNs); });
  EXPECT_GT(time([] { work_for(kWorkNs); }).host_ns, 1.5 * kWorkNs);
}

TEST_F(OneCore, AStepThatYieldsToItsPoolTakesAsLongAsThePoolWorks) {
  constexpr std::int64_t kTaskNs = 600'000;
  std::binary_semaphore asked(0);
  std::atomic<bool> done = false;
  const std::jthread pool([&] {
    asked.acquire();
    work_for(kTaskNs);
    done = true;
  });
  const Lap lap = time([&] {
    for (asked.release(); !done;) {
      std::this_thread::yield();
    }
  });
  EXPECT_GT(lap.host_ns, 0.95 * kTaskNs);
}

TEST_F(OneCore, TheWaitBehindAStrangerIsTakenOut) {
  const Pipe stranger = make_pipe();
  Child([&] {
    if (fork() == 0) {  // It is an orphan from here on.
      const pid_t id = getpid();
      work_for(write(stranger.writer.get(), &id, sizeof id) > 0 ? 20 * kWorkNs : 0);
    }
  }).wait();
  pid_t id = 0;
  ASSERT_EQ(read(stranger.reader.get(), &id, sizeof id), sizeof id);
  EXPECT_FALSE(SystemClock().crowd_outnumbers_cores());
  const Lap lap = time([] { work_for(kWorkNs); });
  kill(id, SIGKILL);
  EXPECT_LT(lap.host_ns, lap.launch_ns - 0.5 * kWorkNs);
  EXPECT_LT(lap.own_wait_ns, 0.05 * kWorkNs);
}

}  // namespace
}  // namespace perfgate
