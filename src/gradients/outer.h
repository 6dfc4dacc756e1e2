#pragma once

// Per-sample gradients that are sums of outer products, and are never written out.

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "gradients/lookups.h"

namespace dpnn::detail {

/// Sample i gives left[i]^T right[i] to some rows of a weight.
struct Outer {
  at::Tensor left;  ///< [batch, positions, height]
  /// Reshapes to [batch, positions, width]. It may be a view of overlapping patches, and so is
  /// reshaped only a few samples at a time.
  at::Tensor right;
  std::int64_t first_row = 0;
  /// `right` has its columns as [taps, channels], where the weight has [channels, taps].
  std::int64_t taps = 1;

  [[nodiscard]] std::int64_t positions() const { return left.size(1); }
  [[nodiscard]] std::int64_t height() const { return left.size(2); }
  [[nodiscard]] std::int64_t width() const { return right.numel() / left.size(0) / positions(); }
  /// Those of `count` samples, as [count, positions, width].
  [[nodiscard]] at::Tensor rights(std::int64_t first, std::int64_t count) const;
};

/// Each sample's squared norm, or a term of it. Both are float64 [batch].
struct Squares {
  at::Tensor values;
  /// What they would be if no terms cancelled. Rounding errors are in proportion to this.
  at::Tensor magnitudes;

  void add(const Squares& other);
};

/// Of the lines of a matrix of floats or doubles, as float64.
at::Tensor squared_lines(const at::Tensor& lines);
Squares squared_norms(const Outer& outer);
/// Twice the inner products with the lookups of the same weight, which are sorted by sample.
Squares cross_terms(const Outer& outer, const Lookups& lookups);

/// Adds the samples from `first` on to `rows`, in its type. `rows` is [count, *weight.sizes()].
void add_as_rows(const at::Tensor& rows, const Outer& outer, std::int64_t first = 0);
/// Adds each sample's gradient, times its weight, to the contiguous `total`.
void add_weighted(const at::Tensor& total, const Outer& outer, const at::Tensor& weights);

}  // namespace dpnn::detail
