#pragma once

#include <dpnn/grad_sample.h>
#include <torch/nn/module.h>

#include <memory>
#include <optional>
#include <ostream>
#include <sstream>

namespace dpnn {

/// Switches per-sample gradients on or off in every dpnn layer of `module`, itself included, from
/// the next forward pass. They start on. Like requires_grad, the switch is not cloned or saved.
void set_grad_sample_enabled(torch::nn::Module& module, bool enabled);

/// Not part of the interface.
namespace detail {

struct GradSampleSwitch {
  bool grad_sample_enabled = true;
};

void print_as_dpnn(const std::ostringstream& twin_text, std::ostream& stream);

/// A dpnn layer inherits its options, parameters, initial values and files from its torch::nn
/// twin, and hides the twin's forward.
template <class Derived, class Twin>
class Layer : public Twin, public GradSampleSwitch {
 public:
  using TwinImpl = Twin;
  using Twin::Twin;

  std::shared_ptr<torch::nn::Module> clone(
      const std::optional<at::Device>& device = std::nullopt) const override {
    auto copy = std::make_shared<Derived>(static_cast<const Derived&>(*this));
    static_cast<Twin&>(*copy) = static_cast<const Twin&>(*Twin::clone(device));
    copy->grad_sample_enabled = true;
    return copy;
  }

  /// Also frees the per-sample gradients.
  void zero_grad(bool set_to_none = true) override {
    Twin::zero_grad(set_to_none);
    for (const auto& parameter : this->parameters_) {
      release_grad_sample(*parameter);
    }
  }

  void pretty_print(std::ostream& stream) const override {
    std::ostringstream text;
    Twin::pretty_print(text);
    print_as_dpnn(text, stream);
  }

 protected:
  /// Whether a forward pass that starts now must prepare per-sample gradients of these tensors,
  /// which may be undefined.
  template <class... Tensors>
  [[nodiscard]] bool wants_grad_samples(const Tensors&... parameters) const {
    return grad_sample_enabled && at::GradMode::is_enabled() && !in_private_call() &&
           ((parameters.defined() && parameters.requires_grad()) || ...);
  }
};

}  // namespace detail
}  // namespace dpnn
