#pragma once

// Conversions that every layer's autograd function needs.

#include <ATen/core/Tensor.h>
#include <c10/util/accumulate.h>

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

/// [batch, ..., features] as [batch, positions, features]. Sizes are explicit, as they can be 0.
inline at::Tensor by_sample(const at::Tensor& tensor) {
  const auto sizes = tensor.sizes();
  if (sizes.size() == 1) {
    return tensor.reshape({1, 1, sizes.back()});
  }
  const auto positions = c10::multiply_integers(sizes.slice(1, sizes.size() - 2));
  return tensor.reshape({sizes.front(), positions, sizes.back()});
}

/// `rows` with axes of size 1 after the first, until it has `axes`, so that each sample's row is
/// broadcast over that sample.
inline at::Tensor with_axes(at::Tensor rows, std::int64_t axes) {
  while (rows.dim() < axes) {
    rows = rows.unsqueeze(1);
  }
  return rows;
}

}  // namespace dpnn::detail
