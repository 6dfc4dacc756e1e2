#pragma once

// The engine's noiseless result, and the same by one backward pass for each sample.

#include <dpnn/dpnn.h>
#include <torch/types.h>

#include "oracle.h"

namespace dpnn::test {

inline Tensor flat_grads(const Tensors& parameters) {
  Tensors parts;
  for (const Tensor& parameter : parameters) {
    const Tensor grad = parameter.grad().defined() ? parameter.grad() : at::zeros_like(parameter);
    parts.push_back(grad.to_dense().flatten().to(at::kCPU, at::kDouble));
  }
  return at::cat(parts);
}

/// `losses` takes the one tensor of a batch.
inline Tensor clipped_sum(const Tensors& parameters, auto&& losses, const Tensor& batch,
                          double max_norm, std::optional<std::int64_t> most = std::nullopt) {
  PrivacyEngine(parameters, PrivacyEngineOptions(max_norm, 0, 1).max_physical_batch(most))
      .backward(losses, batch);
  return flat_grads(parameters);
}

/// [batch, all values]
inline Tensor rows_by_loop(const Tensors& parameters, auto&& losses, const Tensor& batch) {
  Tensors rows;
  for (const Tensor& sample : batch.split(1)) {
    for (const Tensor& parameter : parameters) {
      parameter.mutable_grad().reset();
    }
    losses(sample).sum().backward();
    rows.push_back(flat_grads(parameters));
  }
  return at::stack(rows);
}

inline Tensor clip_and_sum(const Tensor& rows, double max_norm) {
  return (rows * (max_norm / rows.norm(2, 1, true)).clamp_max(1)).sum(0);
}

inline double distance(const Tensor& one, const Tensor& other) {
  return (one - other).norm().item<double>();
}

}  // namespace dpnn::test
