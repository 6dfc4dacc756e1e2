// The perf cases that the GPU tests gate.

#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <perfgate/core.h>

#include "fixture.h"
#include "spin.h"

namespace perfgate::e2e {
namespace {

void measure_kernel_on(c10::cuda::CUDAStream stream) {
  const std::uint64_t nanoseconds = changed("slower") ? 6'000'000 : 2'000'000;
  EXPECT_NO_REGRESSION([&] { C10_CUDA_CHECK(spin_on_gpu(nanoseconds, stream)); },
                       {.threshold_percent = 100});
}

TEST(Kernel, OnTheCurrentStream) { measure_kernel_on(c10::cuda::getCurrentCUDAStream()); }

TEST(Kernel, OnASideStream) { measure_kernel_on(c10::cuda::getStreamFromPool()); }

TEST(Tensors, Product) {
  const at::Tensor input = at::ones({256, 256}, device());
  const bool extra = changed("extra");
  EXPECT_NO_REGRESSION([&] { return (extra ? input.clone() : input).mm(input); }, untimed());
}

TEST(Visible, Gpus) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  EXPECT_NO_REGRESSION([] { return at::ones({1}, device()); },
                       untimed(visible == nullptr ? "all" : visible));
}

}  // namespace
}  // namespace perfgate::e2e
