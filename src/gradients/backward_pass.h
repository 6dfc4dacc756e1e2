#pragma once

// What the autograd engine knows about the backward pass that is running on this thread.

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace dpnn::detail {

inline constexpr int kNoBackward = -1;

/// Differs for every pass, and is kNoBackward outside one.
int running_backward();

/// Whether the pass adds to the parameter's .grad, and so wants its per-sample gradients.
bool will_accumulate(const at::Tensor& parameter);

/// How many edges of the pass lead to the parameter. The graph is walked once for all its
/// parameters.
std::int64_t count_edges_to(const at::Tensor& parameter);

}  // namespace dpnn::detail
