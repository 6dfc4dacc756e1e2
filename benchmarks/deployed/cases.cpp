#include <ATen/Parallel.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <perfgate/core.h>
#include <sched.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/csrc/jit/serialization/import.h>

#include <atomic>
#include <fstream>
#include <semaphore>

#include "work.h"

namespace deployed {
namespace {

void gate_config(const std::string& path) {
  std::int64_t rounds = 0;
  ASSERT_TRUE(std::ifstream(path) >> rounds);
  EXPECT_NO_REGRESSION([&] { return scramble(rounds); });
}

TEST(Data, Relative) { gate_config("rounds.cfg"); }

TEST(Data, CompiledIn) { gate_config(SOURCE_FOLDER "/rounds.cfg"); }

/// As export_model.py has them.
at::Tensor tokens() { return at::randint(1000, 20000, {1, 128}, at::kLong); }

TEST(Model, TorchScript) {
  const c10::InferenceMode inference;
  torch::jit::Module model = torch::jit::load("models/encoder.pt");
  const at::Tensor input = tokens();
  EXPECT_NO_REGRESSION([&] { return model.forward({input}); });
}

TEST(Model, AOTInductor) {
  const c10::InferenceMode inference;
  torch::inductor::AOTIModelPackageLoader model("models/encoder.pt2");
  const at::Tensor input = tokens();
  EXPECT_NO_REGRESSION([&] { return model.run({input}); });
}

/// With `crowded`, there are twice as many threads as cores.
void gate_beside_pollers(bool crowded) {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  const auto pollers = start_pollers(crowded ? 2 * CPU_COUNT(&cores) - 1 : 0);
  EXPECT_NO_REGRESSION([] { return scramble(50); });
}

TEST(Crowd, OneCore) {
  cpu_set_t last{};
  CPU_SET(std::thread::hardware_concurrency() - 1, &last);
  ASSERT_EQ(sched_setaffinity(0, sizeof last, &last), 0);
  gate_beside_pollers(is_crowded());
}

TEST(Crowd, AllCores) { gate_beside_pollers(is_crowded()); }

TEST(Threads, AlwaysCrowded) { gate_beside_pollers(true); }

TEST(Threads, ParallelFor) {
  std::array<std::uint64_t, 2> results{};
  const auto step = [&] {
    at::parallel_for(0, 2, 1, [&](std::int64_t first, std::int64_t end) {
      for (; first < end; ++first) {
        results.at(first) = scramble(100);
      }
    });
  };
  EXPECT_NO_REGRESSION(step, {.threads = 2});
}

TEST(Threads, Product) {
  const at::Tensor matrix = at::randn({384, 384});
  EXPECT_NO_REGRESSION([&] { return matrix.mm(matrix); }, {.threads = 2});
}

TEST(Threads, YieldsToAPool) {
  std::binary_semaphore asked(0);
  std::atomic<std::uint64_t> answer = 0;
  std::jthread pool([&](const std::stop_token& stop) {
    for (asked.acquire(); !stop.stop_requested(); asked.acquire()) {
      answer = scramble(100);
    }
  });
  EXPECT_NO_REGRESSION([&] {
    answer = 0;
    for (asked.release(); answer == 0;) {
      std::this_thread::yield();
    }
  });
  pool.request_stop();
  asked.release();
}

}  // namespace
}  // namespace deployed
