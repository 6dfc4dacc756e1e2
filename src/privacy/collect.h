#pragma once

// The backward pass of the user's losses, which leaves factors and no gradient.

#include <ATen/Context.h>

#include <string>
#include <vector>

#include "gradients/factors.h"

namespace dpnn::privacy {

using Tensors = std::vector<at::Tensor>;

/// The parameters that are trainable in one step.
struct Trainable {
  Tensors tensors;
  std::vector<std::string> names;

  [[nodiscard]] std::string describe(std::size_t index) const;
};

/// Refuses losses that reach a trainable tensor besides these and those that they made themselves.
void require_all_given(const Trainable& trainable, const at::Tensor& losses,
                       c10::function_ref<bool(const at::Tensor&)> is_new);

/// Whether a tensor on the way to the losses has a hook. Those of parameters never run.
bool has_hooks(const at::Tensor& losses);

/// Each parameter's settled factors, from losses that were mapped over the samples.
std::vector<detail::Factors> collect_mapped(const Trainable& trainable, const at::Tensor& losses);
/// The same from one sample's loss, whose plain gradient is the sample's.
std::vector<detail::Factors> collect_alone(const Trainable& trainable, const at::Tensor& loss);

/// For the engine's own arithmetic: no graph, no autocast and no TF32.
class ExactMode {
  c10::NoGradGuard no_grad_;
  c10::impl::ExcludeDispatchKeyGuard no_autocast_{c10::autocast_dispatch_keyset};
  at::NoTF32Guard no_tf32_;
};

}  // namespace dpnn::privacy
