// Perf cases whose costs only the kernel counts.

#include <fcntl.h>
#include <malloc.h>
#include <perfgate/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "fixture.h"

namespace {

void poll_until(const std::atomic<bool>& done) {
  while (!done) {
  }
}

}  // namespace

namespace perfgate::e2e {
namespace {

/// Results that lie between the first temporaries keep the larger ones out of their place.
TEST(Paid, Gaps) {
  mallopt(M_TRIM_THRESHOLD, -1);
  const bool in_between = changed("gaps");
  using Blocks = std::vector<std::unique_ptr<char[]>>;  // NOLINT(modernize-avoid-c-arrays)
  const auto add = [](Blocks& blocks, std::size_t count, std::size_t bytes) {
    for (; count > 0; --count) {
      touch_pages(blocks.emplace_back(new char[bytes]).get(), bytes);
    }
  };
  const auto step = [&] {
    Blocks results;
    Blocks temporaries;
    add(results, in_between ? 0 : 512, 16 << 10);
    for (int index = 0; index < 512; ++index) {
      add(temporaries, 1, 96 << 10);
      add(results, in_between ? 1 : 0, 16 << 10);
    }
    temporaries.clear();
    add(temporaries, 400, 120 << 10);
  };
  Options options = with_threshold(20);
  options.advisory = "only its memory is of interest";
  EXPECT_NO_REGRESSION(step, options);
}

TEST(Paid, IdleWorker) {
  std::atomic<bool> done = false;
  std::thread worker([&] { changed("polls") ? poll_until(done) : done.wait(false); });
  EXPECT_NO_REGRESSION([] { work_for(500'000); }, with_threshold(40));
  done = true;
  done.notify_all();
  worker.join();
}

TEST(Paid, Resources) {
  const bool keeps_half = changed("half");
  const bool keeps_file = changed("file");
  const auto step = [&] {
    void* const block = mmap(nullptr, 16 * kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(block, MAP_FAILED);
    munmap(block, (keeps_half ? 8 : 16) * kPage);
    const int file = open("/dev/null", O_RDONLY);
    ASSERT_GE(file, 0);
    close(keeps_file ? -1 : file);
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

/// Its calls are so slow that 256 of them are watched, and its cache fills long after.
TEST(Paid, Cache) {
  std::vector<std::vector<char>> cache;
  cache.reserve(600);
  const auto step = [&] {
    if (cache.size() < cache.capacity()) {
      usleep(1200);
      cache.emplace_back(64 << 10);
    }
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

}  // namespace
}  // namespace perfgate::e2e
