// Perf cases whose steps use the heap, have state, or misbehave only now and then.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <perfgate/core.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <fstream>
#include <thread>
#include <vector>

#include "fixture.h"

namespace {

void keep_forever(std::size_t bytes) {
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): this is the leak.
  asm volatile("" : : "r"(std::malloc(bytes)) : "memory");
}

}  // namespace

namespace perfgate::e2e {
namespace {

TEST(Heap, Step) {
  const at::Tensor input = at::ones({16}, device());
  const bool on_thread = changed("thread");
  const std::size_t leak = changed("malloc") ? 2048 : 0;
  const std::size_t buffer = changed("buffer") ? 1 << 20 : 0;
  const auto use_heap = [&] {
    const std::vector<char> scratch(buffer);
    if (leak > 0) {
      keep_forever(leak);
    }
  };
  const auto step = [&] {
    on_thread ? std::thread(use_heap).join() : use_heap();
    return input.neg();
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

/// Fails if the process takes much more memory than its step leaks.
TEST(Heap, Splits) {
  const char* const start = static_cast<char*>(sbrk(0));
  const auto step = [&] {
    const at::Tensor large = at::empty({2 << 20}, device());
    keep_forever(4096);
    ASSERT_LT(static_cast<char*>(sbrk(0)) - start, 1 << 30);
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

TEST(Heap, Graph) {
  const at::Tensor weight = at::ones({16}, device()).requires_grad_();
  at::Tensor total = at::ones({}, device());
  const bool attached = changed("attached");
  const auto step = [&] {
    const at::Tensor loss = weight.sum();
    total = total.add(attached ? loss : loss.detach());
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

/// It is full from the start, and each entry in turn is replaced.
TEST(Heap, Ring) {
  std::deque<std::string> ring(100'000, std::string(100, 'x'));
  const auto step = [&] {
    ring.pop_front();
    ring.emplace_back(100, 'y');
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

TEST(Heap, KeptTensors) {
  std::vector<at::Tensor> kept;
  Options options = untimed();
  options.leak_limit_bytes = 4;
  EXPECT_NO_REGRESSION([&] { kept.push_back(at::ones({1}, device())); }, options);
}

TEST(Rare, Memory) {
  const at::Tensor input = at::ones({16}, device());
  const bool peaks = changed("peak");
  const bool leaks = changed("leak");
  std::vector<at::Tensor> kept;
  int calls = 0;
  const auto step = [&] {
    if (++calls % 100 == 0 && (peaks || leaks)) {
      const at::Tensor extra = at::empty({leaks ? 16 << 10 : 16 << 20}, device());
      kept.resize(kept.size() + (leaks ? 1 : 0), extra);
    }
    return input.neg();
  };
  EXPECT_NO_REGRESSION(step, untimed());
}

TEST(Rare, Time) {
  const at::Tensor input = at::ones({64, 64}, device());
  const bool stalls = changed("stall");
  const bool starts_slowly = changed("start");
  int calls = 0;
  const auto step = [&] {
    if (++calls % 64 == 0 ? stalls : calls <= 12 && starts_slowly) {
      std::this_thread::sleep_for(std::chrono::milliseconds(40));
    }
    return input.mm(input);
  };
  EXPECT_NO_REGRESSION(step, {.threshold_percent = 300, .budget_seconds = 0.001});
}

TEST(State, IsPutBack) {
  std::vector<at::Tensor> cache;
  const std::int64_t refill = changed("refill") ? 1 << 20 : 1;
  bool prepared = false;
  Options options = untimed();
  options.items = 16;
  options.before_each = [&] {
    cache.clear();
    const std::vector<char> scratch(at::ones({refill}, device()).cos().numel());
    prepared = true;
  };
  const at::Tensor input = at::ones({16}, device());
  const auto step = [&] {
    EXPECT_TRUE(std::exchange(prepared, false));
    cache.push_back(input.neg());
  };
  EXPECT_NO_REGRESSION(step, options);
}

TEST(State, RandomShapes) {
  const at::Tensor input = at::ones({1 << 16}, device());
  // Each process has a longer one than the last, so that no two agree by chance.
  std::ofstream("processes", std::ios::app).put('.');
  const at::Tensor part = input.slice(0, 0, std::ifstream("processes", std::ios::ate).tellg());
  EXPECT_NO_REGRESSION([&] { return part.neg(); },
                       {.threshold_percent = 20, .budget_seconds = 0.001});
}

}  // namespace
}  // namespace perfgate::e2e
