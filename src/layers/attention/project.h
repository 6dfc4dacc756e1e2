#pragma once

// The parts of attention that have parameters.

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace dpnn::attention {

struct Projection {
  /// A weight for each input, or one in which theirs are stacked.
  std::vector<at::Tensor> weights;
  /// The inputs' biases, stacked. It may be undefined.
  at::Tensor bias;
  /// Whether the outputs' memory must be in [length, batch, features] order.
  bool time_major = false;
  bool per_sample = true;
};

/// Applies a linear layer to each [batch, length, features] input, all with the same number of
/// output features.
std::vector<at::Tensor> project(at::TensorList inputs, const Projection& projection);

/// at::linear of [batch, length, features] for the inside of an autograd function, by dpnn's own
/// kernel where that is faster.
at::Tensor fast_linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                       bool time_major);

}  // namespace dpnn::attention
