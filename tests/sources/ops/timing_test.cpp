#include "sources/ops/engine/timing.h"

#include <gtest/gtest.h>

#include "support/fake_device.h"

namespace perfgate::ops {
namespace {

constexpr std::int64_t kMs = 1'000'000;

/// On the GPU, a restore takes 1 ms, a forward pass 2 ms and 100 bytes, and a backward pass 4 ms
/// and 30 bytes.
struct OpsTiming : testing::Test, Passes, Events {
  [[nodiscard]] bool in_place() const override { return true; }
  void restore() override { gpu.launch(kMs); }
  void forward() override {
    cold_calls += gpu.cache_is_cold ? 1 : 0;
    profiled_calls += gpu.ranges == std::vector<std::string>{kMeasureRange, "id|forward"} ? 1 : 0;
    gpu.launch(2 * kMs);
    gpu.allocate(100);
  }
  bool begin_backward() override { return differentiable; }
  void backward() override {
    gpu.launch(4 * kMs);
    gpu.allocate(30);
  }
  void release() override { gpu.release(gpu.state.live_bytes); }

  std::size_t record() override {
    marks.push_back(std::max(clock.now, gpu.busy_until));
    return marks.size() - 1;
  }
  double between_ms(std::size_t from, std::size_t to) override {
    EXPECT_GE(clock.now, marks[to]) << "an event was read before it had happened";
    return static_cast<double>(marks[to] - marks[from]) / kMs;
  }

  Result time(ExecMode mode, bool flush = false) {
    Result result;
    time_passes(*this, {&gpu, &clock, this},
                {.warmup = 2, .iterations = 3, .backward = true, .mode = mode, .flush_l2 = flush},
                "id", result);
    EXPECT_TRUE(gpu.ranges.empty());
    return result;
  }

  void expect_own_times(ExecMode mode, std::size_t warmups, std::size_t measured) {
    const Result result = time(mode);
    for (const auto& [pass, expected_ms] : {std::pair{result.forward, 2}, {result.backward, 4}}) {
      EXPECT_EQ(pass.warmup.time_ms.size(), warmups);
      EXPECT_EQ(pass.measure.time_ms.size(), measured);
      for (const double time_ms : pass.measure.time_ms) {
        EXPECT_NEAR(time_ms, expected_ms, 0.02);
      }
    }
    EXPECT_EQ(result.forward.peak_bytes, 100);
    EXPECT_EQ(result.backward.peak_bytes, 30);
    EXPECT_EQ(result.backward.measure.gpu_memory_mib.at(0), 130.0 / (1 << 20));
    EXPECT_EQ(profiled_calls, 3);
    EXPECT_EQ(cold_calls, 0);
  }

  FakeClock clock;
  FakeGpu gpu{clock};
  std::vector<std::int64_t> marks;
  bool differentiable = true;
  int cold_calls = 0;
  int profiled_calls = 0;
};

TEST_F(OpsTiming, DiscreteTimesEachPassAlone) { expect_own_times(ExecMode::kDiscrete, 2, 3); }

TEST_F(OpsTiming, ContinuousGivesOneMeanForEachPass) {
  expect_own_times(ExecMode::kContinuous, 1, 1);
}

TEST_F(OpsTiming, EventsTimeEachPassAlone) { expect_own_times(ExecMode::kContinuousEvents, 2, 3); }

TEST_F(OpsTiming, AFlushPrecedesEachCallAndIsNotTimed) {
  EXPECT_NEAR(time(ExecMode::kDiscrete, true).forward.measure.time_ms.at(0), 2, 0.02);
  EXPECT_EQ(cold_calls, 5);
}

TEST_F(OpsTiming, WithNoGradientThereIsNoBackwardPass) {
  differentiable = false;
  for (const ExecMode mode :
       {ExecMode::kDiscrete, ExecMode::kContinuous, ExecMode::kContinuousEvents}) {
    EXPECT_TRUE(time(mode).backward.measure.time_ms.empty());
  }
}

}  // namespace
}  // namespace perfgate::ops
