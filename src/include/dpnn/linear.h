#pragma once

#include <torch/nn/cloneable.h>
#include <torch/nn/options/linear.h>
#include <torch/nn/pimpl.h>

#include <cstdint>
#include <ostream>

namespace dpnn {

using torch::nn::LinearOptions;

/// torch::nn::Linear with per-sample gradients for `weight` and `bias`; see grad_sample().
class LinearImpl : public torch::nn::Cloneable<LinearImpl> {
 public:
  LinearImpl(std::int64_t in_features, std::int64_t out_features)
      : LinearImpl(LinearOptions(in_features, out_features)) {}
  explicit LinearImpl(const LinearOptions& linear_options);

  /// `input` is [batch, ..., in_features]. A 1-D input counts as a batch of one.
  at::Tensor forward(const at::Tensor& input);

  void reset() override;
  /// Draws the values that the twin would draw from the same seed.
  void reset_parameters();
  /// Also frees the per-sample gradients.
  void zero_grad(bool set_to_none = true) override;
  void pretty_print(std::ostream& stream) const override;

  LinearOptions options;
  /// [out_features, in_features]
  at::Tensor weight;
  /// [out_features], or undefined without a bias.
  at::Tensor bias;
};

TORCH_MODULE(Linear);

}  // namespace dpnn
