#include <ATen/ops/rms_norm.h>
#include <dpnn/rms_norm.h>
#include <torch/types.h>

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
  at::Tensor scales = per_sample(weight, input.size(0));
  while (scales.dim() < input.dim()) {
    scales = scales.unsqueeze(1);
  }
  return normal.mul(scales);
}

}  // namespace dpnn
