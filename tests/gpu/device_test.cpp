// The CUDA back end, against kernels of known length and allocations of known size.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>

#include "judge/summary.h"
#include "libtorch/cuda/kernels.h"
#include "libtorch/recorder.h"
#include "libtorch/replayer.h"
#include "libtorch/runtime.h"
#include "libtorch/values.h"
#include "measure/call_pass.h"
#include "measure/own_code.h"
#include "measure/probes.h"
#include "model/work.h"
#include "needs_gpu.h"

namespace perfgate::e2e {
namespace {

constexpr std::uint64_t kKernelNs = 2'000'000;
constexpr double kToleranceNs = 100'000;
const c10::Device kGpu(c10::kCUDA, 0);

at::Tensor bytes_on_gpu(std::int64_t bytes) {
  return at::empty({bytes}, at::device(kGpu).dtype(at::kByte));
}

void spin_on(c10::cuda::CUDAStream stream) { C10_CUDA_CHECK(spin_on_gpu(kKernelNs, stream)); }

struct Times {
  double event_ns;
  double host_ns;
  bool launch_bound;
  Timings traced;
};

Times time_step(const std::function<void()>& step, bool flush_l2 = false) {
  const auto device = make_cuda_device(0);
  SystemClock clock;
  Sampler sampler(*device, clock, flush_l2);
  const auto loop = [&](std::int64_t iterations) {
    for (; iterations > 0; --iterations) {
      step();
    }
  };
  sampler.add(series::kCase, {.loop = loop}, 0);
  const Timings timings = sampler.sample({.series = {series::kCase}, .min_rounds = 30});
  return {central_mean(timings.rounds.at(series::kCase)),
          central_mean(timings.host_rounds.at(series::kCase)), timings.launch_bound,
          sampler.sample({.series = {series::kCase}, .min_rounds = 8, .kernels = true})};
}

using GpuTime = NeedsGpu;

TEST_F(GpuTime, BothClocksReadAKernelOfKnownLength) {
  const Times times = time_step([] { spin_on(c10::cuda::getCurrentCUDAStream()); });
  EXPECT_NEAR(times.event_ns, kKernelNs, kToleranceNs);
  EXPECT_NEAR(times.host_ns, kKernelNs, 2 * kToleranceNs);
  EXPECT_FALSE(times.launch_bound);
}

TEST_F(GpuTime, KernelTimeReadsAKernelOfKnownLengthOnAnyStreamAndNamesIt) {
  for (const auto stream : {c10::cuda::getCurrentCUDAStream(), c10::cuda::getStreamFromPool()}) {
    const Timings traced = time_step([&] { spin_on(stream); }).traced;
    ASSERT_TRUE(traced.kernels) << "the driver gave no kernel durations";
    EXPECT_NEAR(central_mean(traced.kernel_rounds.at(series::kCase)), kKernelNs, kKernelNs / 100.0);
    ASSERT_EQ(traced.kernels->size(), 1);
    EXPECT_NE(traced.kernels->begin()->first.find("spin"), std::string::npos);
  }
  EXPECT_EQ(time_step([] {}).traced.kernels, Profile{});
}

TEST_F(GpuTime, TheClockAndTheLimitsAreThoseOfACard) {
  const auto device = make_cuda_device(0);
  const GlobalSettings settings = device->settings();
  EXPECT_TRUE(settings.at("gpu_power_limit").ends_with(" W"));
  const double peak_mhz = std::stod(settings.at("gpu_peak_clock"));
  EXPECT_GT(device->read_clock_mhz(), 100);
  EXPECT_LT(device->read_clock_mhz(), 1.5 * peak_mhz);
}

TEST_F(GpuTime, EachProbesTimeGrowsWithItsIterations) {
  const auto device = make_cuda_device(0);
  const auto probes = device->make_probes();
  for (const char* name : series::kDeviceProbes) {
    const auto time = [&](std::int64_t iterations) {
      device->mark_start();
      probes.at(name)(iterations);
      device->mark_stop();
      device->synchronize();
      return device->marked_ns();
    };
    time(5000);  // Raises the clock.
    EXPECT_NEAR(time(4000) / time(1000), 4, 1) << name;
  }
}

TEST_F(GpuTime, EventsFollowTheCurrentStream) {
  const c10::cuda::CUDAStreamGuard guard(c10::cuda::getStreamFromPool());
  EXPECT_NEAR(time_step([&] { spin_on(guard.current_stream()); }).event_ns, kKernelNs,
              kToleranceNs);
}

TEST_F(GpuTime, HostTimeSeesASideStreamThatEventsMiss) {
  const c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool();
  const Times times = time_step([&] { spin_on(side); });
  EXPECT_LT(times.event_ns, kKernelNs / 4);
  EXPECT_NEAR(times.host_ns, kKernelNs, 2 * kToleranceNs);
}

TEST_F(GpuTime, TinyKernelsAreFlaggedAsLaunchBound) {
  const at::Tensor one = at::ones({1}, kGpu);
  EXPECT_TRUE(time_step([&] { static_cast<void>(one.neg()); }).launch_bound);
}

TEST_F(GpuTime, AnL2FlushRunsOnTheCurrentStream) {
  const c10::cuda::CUDAStreamGuard guard(c10::cuda::getStreamFromPool());
  const auto device = make_cuda_device(0);
  const auto time_flushes = [&](int flushes) {
    device->mark_start();
    spin_on(guard.current_stream());  // The flushes queue up behind it, or else run beside it.
    for (int flush = 0; flush < flushes; ++flush) {
      device->flush_cache();
    }
    device->mark_stop();
    device->synchronize();
    return device->marked_ns();
  };
  time_flushes(1);  // Loads the kernels.
  // No GPU clears its L2 cache in a microsecond.
  EXPECT_GT(time_flushes(200), kKernelNs + 200 * 1000);
}

TEST_F(GpuTime, AnL2FlushIsNeitherTimedNorCounted) {
  const auto step = [] { spin_on(c10::cuda::getCurrentCUDAStream()); };
  EXPECT_NEAR(time_step(step, /*flush_l2=*/true).event_ns, kKernelNs, kToleranceNs);

  const auto device = make_cuda_device(0);
  EXPECT_EQ(count_memory(*device, [&] { device->flush_cache(); }).first_call_bytes, 0);
}

using GpuCompiler = NeedsGpu;

// Another copy, from a toolkit on the library path, would hide the fault on this machine alone.
TEST_F(GpuCompiler, NvrtcFindsTheBuiltinsThatCameWithIt) {
  setenv("USE_PYTORCH_KERNEL_CACHE", "0", /*overwrite=*/1);
  EXPECT_EQ(at::ones({4}, select_device("cuda")).erfinv().numel(), 4);
  std::map<std::string, std::filesystem::path> folders;
  for (const std::filesystem::path library : list_loaded_code().libraries) {
    const std::string name = library.filename();
    folders.emplace(name.substr(0, name.find('.')), canonical(library.parent_path()));
  }
  EXPECT_EQ(folders.at("libnvrtc-builtins"), folders.at("libnvrtc"));
}

using GpuMemory = NeedsGpu;

TEST_F(GpuMemory, ThePeakIsInRequestedBytesWithoutRounding) {
  const Memory memory = count_memory(*make_cuda_device(0), [] {
    const at::Tensor small = bytes_on_gpu(1001);
    const at::Tensor large = bytes_on_gpu(3'000'003);
  });
  EXPECT_EQ(memory.peak_bytes, 3'001'004);
  EXPECT_EQ(memory.allocations, 2);
  EXPECT_EQ(memory.leak_bytes, 0);
}

TEST_F(GpuMemory, ATensorKeptByEveryStepIsALeak) {
  std::vector<at::Tensor> kept;
  const auto step = [&] { kept.push_back(bytes_on_gpu(1001)); };
  EXPECT_EQ(count_memory(*make_cuda_device(0), step).leak_bytes, 1001);
}

TEST_F(GpuMemory, TheCublasWorkspaceIsNeitherALeakNorPartOfThePeak) {
  const at::Tensor matrix = at::ones({256, 256}, kGpu);
  const Memory memory =
      count_memory(*make_cuda_device(0), [&] { static_cast<void>(matrix.mm(matrix)); });
  EXPECT_EQ(memory.leak_bytes, 0);
  EXPECT_EQ(memory.peak_bytes, matrix.nbytes());
  EXPECT_EQ(memory.first_call_bytes, matrix.nbytes());
  EXPECT_EQ(memory.total_bytes, 2 * matrix.nbytes());
  EXPECT_GT(memory.workspace_bytes, 0);
}

using GpuTrace = NeedsGpu;

TEST_F(GpuTrace, APinnedInputIsReplayedFromPinnedMemory) {
  for (const bool pinned : {true, false}) {
    const at::Tensor batch = at::ones({1000}, at::TensorOptions().pinned_memory(pinned));
    const Trace trace = record_trace(kGpu, [&] { batch.to(kGpu, /*non_blocking=*/true); }).trace;
    EXPECT_EQ(make_contents(trace.inputs.at(0), at::kFloat, c10::kCPU).is_pinned(), pinned);
  }
}

TEST_F(GpuTrace, BackwardIsRecordedFromItsOwnThreadAndReplayedOnTheGpu) {
  const at::Tensor input = at::ones({64, 128}, kGpu);
  const at::Tensor weight = at::ones({128, 32}, kGpu).requires_grad_();
  const Trace trace = record_trace(kGpu, [&] { input.mm(weight).mul(2).sum().backward(); }).trace;
  const auto products = [](const Trace& of) {
    return std::ranges::count_if(
        of.steps, [&](const Step& step) { return of.calls[step.call].op == "aten::mm"; });
  };
  EXPECT_EQ(products(trace), 2);

  const Subject replay = make_replay(trace, {}, kGpu);
  const Recording replayed = record_trace(kGpu, [&] { replay.loop(1); });
  EXPECT_EQ(products(replayed.trace), 2);
  EXPECT_EQ(count_work(replayed.trace).flops, count_work(trace).flops);
  EXPECT_GE(replayed.output_peak_bytes, weight.nbytes());  // Only outputs on the GPU count.
}

}  // namespace
}  // namespace perfgate::e2e
