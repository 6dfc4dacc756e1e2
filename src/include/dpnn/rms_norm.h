#pragma once

#include <dpnn/custom_layer.h>
#include <torch/arg.h>
#include <torch/nn/pimpl.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace dpnn {

struct RMSNormOptions {
  // NOLINTNEXTLINE(google-explicit-constructor): as for LayerNormOptions.
  RMSNormOptions(std::vector<std::int64_t> shape) : normalized_shape_(std::move(shape)) {}

  TORCH_ARG(std::vector<std::int64_t>, normalized_shape);
  /// By default, the machine epsilon of the type that the mean is taken in.
  TORCH_ARG(std::optional<double>, eps);
  TORCH_ARG(bool, elementwise_affine) = true;
};

/// Python's torch.nn.RMSNorm, with per-sample gradients for `weight`.
class RMSNormImpl : public CustomLayer<RMSNormImpl> {
 public:
  explicit RMSNormImpl(RMSNormOptions norm_options);
  explicit RMSNormImpl(std::int64_t features)
      : RMSNormImpl(RMSNormOptions(std::vector<std::int64_t>{features})) {}

  void reset() override;
  /// `input` is [batch, ..., *normalized_shape]. With no leading axis it is a batch of one.
  at::Tensor forward(const at::Tensor& input);

  RMSNormOptions options;
  at::Tensor weight;
};

TORCH_MODULE(RMSNorm);

}  // namespace dpnn
