#pragma once

// Conversions that every layer's autograd function needs.

#include <ATen/core/Tensor.h>

#include <optional>

namespace dpnn::detail {

/// torch::autograd::Function takes an absent tensor only as an empty optional.
inline std::optional<at::Tensor> if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

/// For the operators of a function's forward. Autocast would cache its copy of the parameter
/// itself, made there with no graph, and a later operator would lose its gradient by using that.
inline at::Tensor values_of(const at::Tensor& parameter) {
  return parameter.defined() && !c10::impl::tls_local_dispatch_key_set().excluded_.isSupersetOf(
                                    c10::autocast_dispatch_keyset)
             ? parameter.detach()
             : parameter;
}

/// Under autocast, activations and their gradients are narrower than the parameters.
inline at::Tensor with_dtype_of(const at::Tensor& parameter, const at::Tensor& tensor) {
  return tensor.dtype() == parameter.dtype() ? tensor : tensor.to(parameter.scalar_type());
}

}  // namespace dpnn::detail
