#pragma once

// Book-keeping (Bu et al., ICML 2023): what a private backward leaves for one parameter. It is
// enough for each sample's norm and for a weighted sum, and no plain gradient is computed.

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "gradients/lookups.h"
#include "gradients/outer.h"
#include "gradients/store.h"

namespace dpnn::detail {

/// Whether an Outer of these sizes costs less than its rows. One sample's factors hold `kept`
/// values.
bool factors_pay(std::int64_t positions, std::int64_t height, std::int64_t width,
                 std::int64_t kept);

/// All uses of one parameter, in the form that is cheapest for each. Its methods need gradients
/// off.
class Factors {
 public:
  Factors(at::Tensor parameter, std::int64_t batch);

  // A layer's backward adds its uses. It keeps an Outer's tensors as they are, and owns the others.
  // A use's batch may be a multiple of the samples, each of which then has so many rows in a run.

  void add(Outer outer);
  /// The same for one row a sample, but as dense rows where those cost less.
  void add_cheapest(const Outer& outer);
  void add(std::int64_t batch, Lookups lookups);
  void add_rows(const at::Tensor& rows);
  void write_rows(std::int64_t batch, RowWriter write);

  [[nodiscard]] bool is_empty() const;
  /// Joins the uses. The rest needs this first.
  void settle();

  [[nodiscard]] Squares squared_norms() const;
  /// One sample's gradient, in float64.
  [[nodiscard]] at::Tensor row(std::int64_t sample) const;
  /// Zeroes these samples, whose values may not be finite.
  void drop(const at::Tensor& samples);
  /// `total` is contiguous, and of working_type().
  void add_weighted(const at::Tensor& total, const at::Tensor& weights) const;

 private:
  /// How many of a use's rows each sample has. 0 if the use adds nothing.
  [[nodiscard]] std::int64_t rows_per_sample(std::int64_t batch) const;
  void add_to_own_rows(const Outer& outer);
  /// False if two uses overlap in part, or order their columns differently.
  bool join_outers();

  at::Tensor parameter_;
  std::int64_t batch_;
  /// Once settled, it has either rows alone, or Outers of separate blocks and at most one Lookups.
  at::Tensor rows_;
  std::vector<Outer> outers_;
  std::vector<Lookups> lookups_;
};

/// Half precision would overflow in the norms, and round away the noise.
at::ScalarType working_type(const at::Tensor& parameter);

}  // namespace dpnn::detail
