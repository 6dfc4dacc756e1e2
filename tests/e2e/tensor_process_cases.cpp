// Perf cases with LibTorch whose costs only the kernel counts.

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <c10/core/InferenceMode.h>
#include <dlfcn.h>
#include <malloc.h>
#include <perfgate/core.h>

#include <vector>

#include "fixture.h"

namespace perfgate::e2e {
namespace {

void use_temporary(std::int64_t bytes) {
  touch_pages(at::empty({bytes}, at::kByte).data_ptr(), bytes);
}

/// With "table", loading takes twice as long, on any machine.
const std::vector<char> kTable = [] {
  work_for(changed("table") ? processor_ns() : 0);
  return std::vector<char>(changed("table") ? 92 << 20 : 0, 1);
}();

TEST(Paid, Loaded) {
  EXPECT_NO_REGRESSION([] { work_for(500'000); }, with_threshold(40));
}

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

TEST(Paid, CompiledModel) {
  void* const library = dlopen(COMPILED_MODEL, RTLD_NOW);
  ASSERT_NE(library, nullptr);
  const auto run = reinterpret_cast<int (*)()>(dlsym(library, "AOTInductorModelContainerRun"));
  EXPECT_NO_REGRESSION([&] { return at::ones({16}).mul(run()); }, untimed());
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
