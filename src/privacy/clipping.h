#pragma once

#include <vector>

#include "privacy/collect.h"

namespace dpnn::privacy {

/// The sum of samples' gradients, each scaled down to a norm of at most `max_norm`. Its methods
/// need ExactMode.
class ClippedSum {
 public:
  ClippedSum(Tensors parameters, double max_norm);

  /// Takes a Factors for each parameter, and frees each as soon as it can.
  void add(std::vector<detail::Factors> factors);
  /// One parameter's part: contiguous, and of its working type.
  const at::Tensor& total(std::size_t index);

 private:
  void add_in_float64(const std::vector<detail::Factors>& factors, std::int64_t sample);

  Tensors parameters_;
  double max_norm_;
  Tensors totals_;
};

}  // namespace dpnn::privacy
