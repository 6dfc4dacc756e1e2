// Perf cases whose costs only the kernel counts.

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <perfgate/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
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

constexpr std::size_t kPage = 4096;

void touch_pages(void* block, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += kPage) {
    static_cast<volatile char*>(block)[at] = 1;
  }
}

void use_temporary(std::int64_t bytes) {
  touch_pages(at::empty({bytes}, at::kByte).data_ptr(), bytes);
}

std::int64_t processor_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void work_for(std::int64_t ns) {
  for (const std::int64_t end = processor_ns() + ns; processor_ns() < end;) {
  }
}

Options with_threshold(double percent) {
  return {.threshold_percent = percent, .budget_seconds = 0.001};
}

/// With "table", loading takes twice as long, on any machine.
const std::vector<char> kTable = [] {
  work_for(changed("table") ? processor_ns() : 0);
  return std::vector<char>(changed("table") ? 92 << 20 : 0, 1);
}();

TEST(Paid, Temporary) {
  if (!changed("untuned")) {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
  }
  const bool trims = changed("trim");
  const auto step = [&] {
    use_temporary(36 << 20);
    if (trims) {
      malloc_trim(0);
    }
  };
  EXPECT_NO_REGRESSION(step, with_threshold(100));
}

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

TEST(Paid, CompiledModel) {
  void* const library = dlopen(COMPILED_MODEL, RTLD_NOW);
  ASSERT_NE(library, nullptr);
  const auto run = reinterpret_cast<int (*)()>(dlsym(library, "AOTInductorModelContainerRun"));
  EXPECT_NO_REGRESSION([&] { return at::ones({16}).mul(run()); }, untimed());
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

/// With "serial" it does more too, so that it is slower however few cores are free.
TEST(Paid, Parallel) {
  const bool is_serial = changed("serial");
  const at::Tensor input = at::ones({2});
  const auto loop = [&](char** /*data*/, const std::int64_t* /*strides*/, std::int64_t count) {
    work_for(count * (is_serial ? 5'000'000 : 1'000'000));
  };
  const auto step = [&] {
    at::TensorIteratorConfig().add_input(input).build().for_each(loop, is_serial ? 4 : 1);
  };
  Options options = with_threshold(100);
  options.threads = 2;
  EXPECT_NO_REGRESSION(step, options);
}

TEST(Paid, Inference) {
  const at::Tensor weight = at::ones({64, 64}).requires_grad_();
  const bool records = changed("records");
  const auto step = [&] {
    const c10::InferenceMode mode(!records);
    at::Tensor state = weight.mm(weight);
    for (int layer = 0; layer < 8; ++layer) {
      state = state.mm(weight).tanh();
    }
    return state;
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

}  // namespace
}  // namespace perfgate::e2e
