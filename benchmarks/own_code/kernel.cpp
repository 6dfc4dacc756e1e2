#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include "code.h"

TORCH_LIBRARY(own_code, library) {
  library.def("activate(Tensor values) -> Tensor");
  library.impl("activate", c10::DispatchKey::CPU, [](const at::Tensor& values) {
    at::Tensor result = at::empty_like(values);
    const auto count = static_cast<std::size_t>(values.numel());
    own_code::activate({values.const_data_ptr<float>(), count}, {result.data_ptr<float>(), count});
    return result;
  });
}
