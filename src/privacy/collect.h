#pragma once

// One forward and one backward pass of the user's losses, which leave factors and no gradient.

#include <ATen/Context.h>
#include <dpnn/privacy_engine.h>

#include <string>
#include <vector>

#include "gradients/factors.h"

namespace dpnn::privacy {

inline constexpr const char* kEngine = "dpnn::PrivacyEngine: ";

using Tensors = std::vector<at::Tensor>;

/// The parameters that are trainable in one step.
struct Trainable {
  Tensors tensors;
  std::vector<std::string> names;

  [[nodiscard]] std::string describe(std::size_t index) const;
};

/// Throws unless it gives one loss for each sample.
at::Tensor call_losses(const PrivacyEngine::Losses& losses, const Tensors& batch);

/// Each parameter's settled factors of the losses, times `weights`. Throws if the losses reach a
/// parameter in any way that gives it no row for each sample, or reach another trainable tensor.
std::vector<detail::Factors> collect(const Trainable& trainable, const at::Tensor& losses,
                                     const at::Tensor& weights);

/// For the engine's own arithmetic: no graph, no autocast and no TF32.
class ExactMode {
  c10::NoGradGuard no_grad_;
  c10::impl::ExcludeDispatchKeyGuard no_autocast_{c10::autocast_dispatch_keyset};
  at::NoTF32Guard no_tf32_;
};

}  // namespace dpnn::privacy
