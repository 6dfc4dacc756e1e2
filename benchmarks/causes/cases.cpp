#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/zeros.h>
#include <perfgate/core.h>
#include <torch/library.h>

#include "program.h"

namespace causes {
namespace {

const std::string& text() {
  static const std::string kText = [] {
    std::string letters(200'000, ' ');
    std::uint32_t state = 1;
    for (char& letter : letters) {
      state = state * 1664525 + 1013904223;
      letter = static_cast<char>('A' + (state >> 24U) % 58);
    }
    return letters;
  }();
  return kText;
}

TORCH_LIBRARY(causes, library) {
  library.def("score(Tensor values) -> Tensor");
  library.impl("score", c10::DispatchKey::CPU, [](const at::Tensor& values) {
    return values.add(static_cast<double>(run_in_kernel(text()) % 7));
  });
}

TEST(Stages, Program) {
  EXPECT_NO_REGRESSION([] { return run_in_program(text()); });
}

TEST(Stages, Kernel) {
  const at::Tensor values = at::zeros({1024});
  const auto score = c10::Dispatcher::singleton()
                         .findSchemaOrThrow("causes::score", "")
                         .typed<at::Tensor(const at::Tensor&)>();
  EXPECT_NO_REGRESSION([&] { return score.call(values); });
}

TEST(Stages, Library) {
  EXPECT_NO_REGRESSION([] { return run_in_library(text()); });
}

TEST(Stages, Helper) {
  EXPECT_NO_REGRESSION([] { return run_on_helper(text()); });
}

}  // namespace
}  // namespace causes
