#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include "kernels/norm/passes.h"

namespace dpnn::norm {

struct Plan {
  Shape shape;
  double eps = 0;
  /// The output's layout on the CPU.
  at::MemoryFormat format = at::MemoryFormat::Contiguous;
};

/// Normalises `input`, scales and shifts it, and has backward store per-sample gradients. `plan`
/// must describe the input, and the parameters, of which one may be undefined, must have a value
/// for each of its channels. `twin` computes the same output where no kernel of dpnn's applies.
at::Tensor normalize(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                     const Plan& plan, c10::function_ref<at::Tensor()> twin);

/// Throws unless the parameters that are defined have the expected sizes.
void check_parameters(const char* layer, const at::Tensor& input, at::IntArrayRef expected,
                      const at::Tensor& weight, const at::Tensor& bias);

// normalize() as at::layer_norm and as at::group_norm.

at::Tensor over_last_axes(const at::Tensor& input, at::IntArrayRef normalized,
                          const at::Tensor& weight, const at::Tensor& bias, double eps);
at::Tensor over_groups(const at::Tensor& input, std::int64_t groups, const at::Tensor& weight,
                       const at::Tensor& bias, double eps);

}  // namespace dpnn::norm
