#include "privacy/clipping.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace dpnn::privacy {
namespace {

/// A squared norm is raised by so many roundings of its magnitude, and so is never too low.
constexpr double kRoundings = 16;
/// Where terms cancel by more than this, rounding could break the bound, in the norm or the sum.
constexpr double kMostCancellation = 64;

}  // namespace

ClippedSum::ClippedSum(Tensors parameters, double max_norm)
    : parameters_(std::move(parameters)), max_norm_(max_norm), totals_(parameters_.size()) {}

const at::Tensor& ClippedSum::total(std::size_t index) {
  if (const at::Tensor& parameter = parameters_[index]; !totals_[index].defined()) {
    totals_[index] =
        at::zeros(parameter.sizes(), parameter.options().dtype(detail::working_type(parameter)));
  }
  return totals_[index];
}

void ClippedSum::add(std::vector<detail::Factors> factors) {
  detail::Squares squares;
  double rounding = std::numeric_limits<double>::epsilon();
  for (std::size_t index = 0; index < factors.size(); ++index) {
    if (!factors[index].is_empty()) {
      squares.add(factors[index].squared_norms());
      if (parameters_[index].scalar_type() != at::kDouble) {
        rounding = std::numeric_limits<float>::epsilon();
      }
    }
  }
  if (!squares.values.defined()) {
    return;
  }
  const at::Tensor values = squares.values.cpu();
  const at::Tensor magnitudes = squares.magnitudes.cpu();
  at::Tensor weights = at::zeros(values.sizes(), at::kDouble);
  std::vector<std::int64_t> delicate;
  for (std::int64_t sample = 0; sample < values.size(0); ++sample) {
    const double magnitude = magnitudes.const_data_ptr<double>()[sample];
    const double square =
        std::max(values.const_data_ptr<double>()[sample] + kRoundings * rounding * magnitude,
                 max_norm_ * max_norm_);
    const double weight = max_norm_ / std::sqrt(square);
    // A smaller weight would lose its precision as a float.
    if (magnitude <= kMostCancellation * square && weight > 1e-30 && weight < 2) {
      weights.data_ptr<double>()[sample] = weight;
    } else {
      add_in_float64(factors, sample);
      delicate.push_back(sample);
    }
  }
  for (; !factors.empty(); factors.pop_back()) {
    if (!factors.back().is_empty()) {
      if (!delicate.empty()) {
        factors.back().drop(at::tensor(delicate, at::kLong));
      }
      const at::Tensor& sum = total(factors.size() - 1);
      factors.back().add_weighted(sum, weights.to(sum.options()));
    }
  }
}

// The values that are measured are those that are added, however they were rounded.
void ClippedSum::add_in_float64(const std::vector<detail::Factors>& factors, std::int64_t sample) {
  double norm = 0;
  for (const detail::Factors& one : factors) {
    if (one.is_empty()) {
      continue;
    }
    const at::Tensor row = one.row(sample);
    const auto largest = row.abs().max().item<double>();
    if (!std::isfinite(largest)) {
      return;
    }
    if (largest > 0) {
      norm = std::hypot(norm, largest * at::linalg_vector_norm(row.div(largest)).item<double>());
    }
  }
  for (std::size_t index = 0; index < factors.size(); ++index) {
    if (!factors[index].is_empty()) {
      total(index).add_(factors[index].row(sample).mul(max_norm_ / std::max(norm, max_norm_)));
    }
  }
}

}  // namespace dpnn::privacy
