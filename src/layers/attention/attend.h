#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <tuple>

namespace dpnn::attention {

enum class Weights : std::uint8_t { kNone, kAveraged, kByHead };

struct Settings {
  std::int64_t heads;
  /// 0 outside training.
  double dropout;
  Weights weights;
  /// Without it, only LibTorch's operators run.
  bool allow_kernel;
};

/// A mask as what it adds to the scores. In one of bool, true forbids.
at::Tensor additive(const at::Tensor& mask, at::ScalarType type);

/// The part of attention that has no parameters. `query`, `key`, `value` and the output are
/// [batch, length, features]. `mask` is undefined, or is added to the [batch, heads, target,
/// source] scores, and has all four axes. Returns the output and the weights.
std::tuple<at::Tensor, at::Tensor> attend(const at::Tensor& query, const at::Tensor& key,
                                          const at::Tensor& value, const at::Tensor& mask,
                                          const Settings& settings);

}  // namespace dpnn::attention
