// The perf cases that the GPU tests gate.

#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAGraph.h>
#include <ATen/ops/ones.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <perfgate/core.h>
#include <sched.h>
#include <torch/csrc/autograd/autograd.h>

#include <chrono>
#include <fstream>
#include <thread>

#include "fixture.h"
#include "libtorch/cuda/kernels.h"

namespace perfgate::e2e {
namespace {

void measure_kernel_on(c10::cuda::CUDAStream stream) {
  const std::uint64_t nanoseconds = changed("slower") ? 6'000'000 : 2'000'000;
  EXPECT_NO_REGRESSION([&] { C10_CUDA_CHECK(spin_on_gpu(nanoseconds, stream)); },
                       {.threshold_percent = 100, .budget_seconds = 0.001});
}

TEST(Kernel, OnTheCurrentStream) { measure_kernel_on(c10::cuda::getCurrentCUDAStream()); }

TEST(Kernel, OnASideStream) { measure_kernel_on(c10::cuda::getStreamFromPool()); }

TEST(Kernel, InAGraph) {
  const c10::cuda::CUDAStreamGuard guard(c10::cuda::getStreamFromPool());
  C10_CUDA_CHECK(spin_on_gpu(1, guard.current_stream()));  // Loads it.
  const at::Tensor unused = at::ones({1}, device());
  at::cuda::CUDAGraph graph;
  graph.capture_begin();
  C10_CUDA_CHECK(spin_on_gpu(changed("slower") ? 300'000 : 100'000, guard.current_stream()));
  graph.capture_end();
  EXPECT_NO_REGRESSION([&] { graph.replay(); },
                       {.threshold_percent = 100, .budget_seconds = 0.001});
}

TEST(Kernel, BehindTheHost) {
  const std::uint64_t nanoseconds = changed("slower") ? 60'000 : 20'000;
  const auto step = [&] {
    C10_CUDA_CHECK(spin_on_gpu(nanoseconds, c10::cuda::getCurrentCUDAStream()));
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (std::chrono::steady_clock::now() < end) {
    }
  };
  EXPECT_NO_REGRESSION(step, {.threshold_percent = 100, .budget_seconds = 0.001});
}

/// A kernel that LibTorch does not know, for a tenth more work in a build that is "slower". The
/// others make the step a long row of launches, or else it is that kernel alone.
void measure_own_kernel(int others, std::int64_t iterations = changed("slower") ? 110 : 100) {
  const at::Tensor sink = at::ones({1}, device());
  EXPECT_NO_REGRESSION([&] {
    const c10::cuda::CUDAStream stream = c10::cuda::getCurrentCUDAStream();
    C10_CUDA_CHECK(launch_arithmetic_probe(iterations, 1, sink.data_ptr<float>(), stream));
    for (int launch = 0; launch < others; ++launch) {
      C10_CUDA_CHECK(spin_on_gpu(10, stream));
    }
  });
}

TEST(OwnKernel, Alone) { measure_own_kernel(0); }

TEST(OwnKernel, AmongLaunches) { measure_own_kernel(200); }

TEST(Model, FromAFile) {
  std::int64_t iterations = 0;
  ASSERT_TRUE(std::ifstream("model") >> iterations);
  measure_own_kernel(0, iterations);
}

/// Its operators are LibTorch's, so they are replayed. "slower" gives the large one enough
/// more for the kernels to take a tenth longer.
TEST(StockKernel, AmongLaunches) {
  const at::Tensor all = at::ones({120'000'000}, device());
  const at::Tensor part = all.narrow(0, 0, changed("slower") ? 118'000'000 : 100'000'000);
  const at::Tensor one = at::ones({1}, device());
  EXPECT_NO_REGRESSION([&] {
    part.neg_();
    for (int launch = 0; launch < 100; ++launch) {
      one.sigmoid_();
    }
  });
}

/// With "behind", the calling thread gives way whenever autograd's can run, so that every backward
/// pass is over before its caller has begun to wait.
TEST(Tensors, Backward) {
  const at::Tensor weight = at::ones({64}, device()).requires_grad_();
  cpu_set_t one_core{};
  CPU_SET(sched_getcpu(), &one_core);
  const sched_param no_priority{};
  if (changed("behind")) {
    sched_setaffinity(0, sizeof(one_core), &one_core);
  }
  weight.sum().backward();  // Starts that thread, with this one's core and policy.
  if (changed("behind")) {
    sched_setscheduler(0, SCHED_IDLE, &no_priority);
  }
  EXPECT_NO_REGRESSION([&] { weight.mul(2).sum().backward(); }, untimed());
}

/// With "late", autograd's thread gives way as soon as it has woken its caller.
TEST(Tensors, Gradient) {
  const at::Tensor weight = at::ones({1 << 20}, device()).requires_grad_();
  cpu_set_t one_core{};
  CPU_SET(sched_getcpu(), &one_core);
  if (changed("late")) {
    sched_setaffinity(0, sizeof(one_core), &one_core);
    const at::Tensor sum = weight.sum();
    sum.register_hook([](const at::Tensor& /*gradient*/) {
      const sched_param no_priority{};
      sched_setscheduler(0, SCHED_IDLE, &no_priority);
    });
    torch::autograd::grad({sum}, {weight});
  }
  EXPECT_NO_REGRESSION([&] { torch::autograd::grad({weight.mul(2).sum()}, {weight}); }, untimed());
}

/// Each process that runs its body notes whether it is a worker.
TEST(Tensors, InOrder) {
  std::ofstream("order", std::ios::app) << (std::getenv("PERFGATE_JSON") != nullptr ? 'p' : 'w');
  EXPECT_NO_REGRESSION([] { return at::ones({1}, device()); }, untimed());
}

TEST(Tensors, Product) {
  const at::Tensor input = at::ones({256, 256}, device());
  const bool extra = changed("extra");
  EXPECT_NO_REGRESSION([&] { return (extra ? input.clone() : input).mm(input); }, untimed());
}

/// With "polls" it has a thread that spins, and with "pins" it never frees its pinned memory.
TEST(Process, Pays) {
  const auto poll = [](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
    }
  };
  const std::jthread loader = changed("polls") ? std::jthread(poll) : std::jthread();
  const bool pins = changed("pins");
  const auto step = [&] {
    if (void* pinned = nullptr; pins) {
      C10_CUDA_CHECK(cudaHostAlloc(&pinned, 1 << 16, 0));
    }
    C10_CUDA_CHECK(spin_on_gpu(2'000'000, c10::cuda::getCurrentCUDAStream()));
  };
  EXPECT_NO_REGRESSION(step, {.threshold_percent = 50});
}

TEST(Visible, Gpus) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  EXPECT_NO_REGRESSION([] { return at::ones({1}, device()); },
                       untimed(visible == nullptr ? "all" : visible));
}

}  // namespace
}  // namespace perfgate::e2e
