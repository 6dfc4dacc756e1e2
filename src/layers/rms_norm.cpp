#include <ATen/ops/rms_norm.h>
#include <dpnn/rms_norm.h>
#include <torch/types.h>

#include "layers/tensors.h"

namespace dpnn {

RMSNormImpl::RMSNormImpl(RMSNormOptions norm_options) : options(std::move(norm_options)) {
  RMSNormImpl::reset();
}

void RMSNormImpl::reset() {
  if (options.elementwise_affine()) {
    weight = register_parameter("weight", torch::ones(options.normalized_shape()));
  }
}

at::Tensor RMSNormImpl::forward(const at::Tensor& input) {
  at::Tensor normal = at::rms_norm(input, options.normalized_shape(), {}, options.eps());
  if (!weight.defined()) {
    return normal;
  }
  if (input.dim() == weight.dim()) {
    return normal.mul(per_sample(weight, 1).squeeze(0));
  }
  return normal.mul(detail::with_axes(per_sample(weight, input.size(0)), input.dim()));
}

}  // namespace dpnn
