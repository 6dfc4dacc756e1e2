#pragma once

#include <ATen/core/Tensor.h>

#include "layers/conv/settings.h"

namespace dpnn::conv {

/// The convolution of an input that has a batch axis, with per-sample gradients for `weight` and
/// for `bias`, which may be undefined.
at::Tensor convolve(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                    const Settings& settings);

/// Puts the padding that "same" asks for into `settings`, and returns `input` with the zero that
/// an odd total leaves over at the end of its axis.
at::Tensor pad_to_same(const at::Tensor& input, const at::Tensor& weight, Settings& settings);

}  // namespace dpnn::conv
