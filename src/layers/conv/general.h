#pragma once

// A convolution's products as ATen operators, for every device and type. Tensors have a batch axis.

#include <ATen/core/Tensor.h>

#include "gradients/outer.h"
#include "layers/conv/settings.h"

namespace dpnn::conv::general {

/// `bias` may be undefined.
at::Tensor output(const Settings& settings, const at::Tensor& input, const at::Tensor& weight,
                  const at::Tensor& bias);

/// Differentiable. `input` gives only the sizes and the layout.
at::Tensor input_grad(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                      const at::Tensor& weight);

/// Differentiable. `weight` gives only the sizes and the layout.
at::Tensor weight_grad(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                       const at::Tensor& weight);

/// Overwrites the contiguous `rows` with each sample's weight gradient.
void weight_rows(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                 const at::Tensor& rows);

/// The same gradients as outer products with the input's patches. There must be one group.
detail::Outer patch_factors(const Settings& settings, const at::Tensor& grad,
                            const at::Tensor& input, const at::Tensor& weight);

}  // namespace dpnn::conv::general
