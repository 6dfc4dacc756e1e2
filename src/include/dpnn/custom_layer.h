#pragma once

// Per-sample gradients for a layer of your own. RMSNorm and PositionEmbedding are written with
// this.

#include <dpnn/layer.h>
#include <torch/nn/cloneable.h>

#include <cstdint>
#include <memory>
#include <optional>

namespace dpnn {

namespace detail {
at::Tensor expand_to_batch(const at::Tensor& parameter, std::int64_t batch);
}

/// `parameter` as [batch, *parameter.sizes()], without a copy. Compute sample i from row i with any
/// operators, and the gradient of that row becomes the sample's. The rows' gradients take `batch`
/// times the parameter's memory, so leave large matrix products to Linear.
at::Tensor per_sample(const at::Tensor& parameter, std::int64_t batch);

/// A base for such a layer, with which it clones, obeys set_grad_sample_enabled(), and frees its
/// per-sample gradients in zero_grad(). As for any Cloneable, register the parameters in reset().
template <class Derived>
class CustomLayer : public torch::nn::Cloneable<Derived>, public detail::GradSampleSwitch {
 public:
  std::shared_ptr<torch::nn::Module> clone(
      const std::optional<at::Device>& device = std::nullopt) const override {
    auto copy = torch::nn::Cloneable<Derived>::clone(device);
    copy->template as<Derived>()->grad_sample_enabled = true;
    return copy;
  }

  void zero_grad(bool set_to_none = true) override {
    torch::nn::Module::zero_grad(set_to_none);
    for (const auto& parameter : this->parameters_) {
      detail::release_grad_sample(*parameter);
    }
  }

 protected:
  /// dpnn::per_sample(), or a plain expansion while the layer is switched off.
  [[nodiscard]] at::Tensor per_sample(const at::Tensor& parameter, std::int64_t batch) const {
    return grad_sample_enabled ? dpnn::per_sample(parameter, batch)
                               : detail::expand_to_batch(parameter, batch);
  }
};

}  // namespace dpnn
