#include "gradients/outer.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/searchsorted.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/apply.h"
#include "kernels/norms.h"
#include "kernels/parallel.h"
#include "kernels/product.h"

namespace dpnn::detail {
namespace {

/// One factor's squares may underflow where the other's are huge. Counting so much of each as a
/// magnitude covers what is lost.
constexpr double kUnderflowShare = 1e-28;
constexpr std::int64_t kWorkForThread = 1 << 17;

/// Calls `body(first, count)` for as many samples at a time as are worth copying together.
void for_chunks(const Outer& outer, c10::function_ref<void(std::int64_t, std::int64_t)> body) {
  const std::int64_t batch = outer.left.size(0);
  const std::int64_t elements = outer.left.is_cpu() ? 1 << 19 : 1 << 26;
  const std::int64_t size = std::max<std::int64_t>(elements * batch / outer.right.numel(), 8);
  const std::int64_t step = outer.right.is_contiguous() ? batch : size;
  for (std::int64_t first = 0; first < batch; first += step) {
    body(first, std::min(step, batch - first));
  }
}

cpu::Matrix sample_matrix(const at::Tensor& tensor, std::int64_t sample) {
  return {tensor.const_data_ptr<float>() + sample * tensor.stride(0), tensor.size(1),
          tensor.size(2), tensor.stride(1)};
}

void squares_by_kernel(const at::Tensor& lefts, const at::Tensor& rights, const Squares& out) {
  const at::Tensor left = lefts.stride(2) == 1 ? lefts : lefts.contiguous();
  const at::Tensor right = rights.stride(2) == 1 ? rights : rights.contiguous();
  const std::int64_t positions = left.size(1);
  const std::int64_t work = positions * positions * (left.size(2) + right.size(2));
  cpu::parallel_for(left.size(0), kWorkForThread / work, [&](std::int64_t begin, std::int64_t end) {
    std::vector<float> one(cpu::gram_size(positions));
    std::vector<float> other(one.size());
    for (std::int64_t sample = begin; sample < end; ++sample) {
      cpu::gram(sample_matrix(left, sample), one);
      const std::int64_t stride = cpu::gram(sample_matrix(right, sample), other);
      double value = 0;
      double magnitude = 0;
      for (std::int64_t row = 0; row < positions; ++row) {
        const std::int64_t diagonal = row * stride + row;
#pragma omp simd reduction(+ : value, magnitude)
        for (std::int64_t at = row * stride; at < diagonal; ++at) {
          const double term = 2.0 * one[at] * other[at];
          value += term;
          magnitude += std::abs(term);
        }
        const double term = static_cast<double>(one[diagonal]) * other[diagonal];
        value += term;
        magnitude += term + kUnderflowShare * one[diagonal] + kUnderflowShare * other[diagonal];
      }
      out.values.data_ptr<double>()[sample] = value;
      out.magnitudes.data_ptr<double>()[sample] = magnitude;
    }
  });
}

Squares sum_terms(const at::Tensor& one, const at::Tensor& other) {
  const at::Tensor terms = one.to(at::kDouble).mul(other).flatten(1);
  return {terms.sum(1), terms.abs().sum(1)};
}

Squares squares_by_operators(const at::Tensor& left, const at::Tensor& right) {
  const auto gram = [](const at::Tensor& factor) {
    return factor.size(1) == 1 ? squared_lines(factor.squeeze(1)).view({-1, 1, 1})
                               : factor.bmm(factor.mT());
  };
  const at::Tensor one = gram(left);
  const at::Tensor other = gram(right);
  Squares squares = sum_terms(one, other);
  squares.magnitudes.add_(one.diagonal(0, 1, 2).add(other.diagonal(0, 1, 2)).sum(1),
                          kUnderflowShare);
  return squares;
}

/// The weight's rows that `outer` is of, as [..., height, width]. `axis` is that of its rows.
at::Tensor block_of(const at::Tensor& weight, const Outer& outer, std::int64_t axis) {
  return weight.flatten(axis + 1).narrow(axis, outer.first_row, outer.height());
}

void add_product(const at::Tensor& block, const at::Tensor& product, std::int64_t taps) {
  block.unflatten(-1, {-1, taps}).add_(product.unflatten(-1, {taps, -1}).mT());
}

/// The weighted sum as [width, height], from patches that are read where they lie.
at::Tensor sum_by_kernel(const Outer& outer, const at::Tensor& weights) {
  const std::int64_t height = outer.height();
  const std::int64_t depth = outer.left.size(0) * outer.positions();
  std::vector<std::int64_t> positions{0};
  std::vector<std::int64_t> columns{0};
  for (std::int64_t axis = 0; axis < outer.right.dim(); ++axis) {
    cpu::add_axis(std::ssize(positions) < depth ? positions : columns, outer.right.size(axis),
                  outer.right.stride(axis));
  }
  const at::Tensor left = outer.left.mul(weights.view({-1, 1, 1})).contiguous();
  at::Tensor sum = left.new_empty({outer.width(), height});
  const auto add_rows = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = 0; first < depth; first += cpu::rows_in_a_pass()) {
      cpu::multiply(
          cpu::Gathered{outer.right.const_data_ptr<float>(), &columns[begin], &positions[first],
                        end - begin, std::min(cpu::rows_in_a_pass(), depth - first)},
          cpu::InPlace{left.const_data_ptr<float>() + first * height, height, height},
          cpu::output_to(sum.data_ptr<float>() + begin * height, height, first > 0));
    }
  };
  cpu::parallel_for(outer.width(), cpu::product_grain(depth * height), add_rows);
  return sum;
}

}  // namespace

at::Tensor Outer::rights(std::int64_t first, std::int64_t count) const {
  return right.narrow(0, first, count).reshape({count, positions(), width()});
}

void Squares::add(const Squares& other) {
  if (values.defined()) {
    values = values.add(other.values.to(values.device()));
    magnitudes = magnitudes.add(other.magnitudes.to(values.device()));
  } else {
    *this = other;
  }
}

at::Tensor squared_lines(const at::Tensor& lines) {
  if (!cpu::kernels_apply(cpu::Work::kLoops, lines)) {
    return at::linalg_vector_norm(lines, 2, 1).to(at::kDouble).square_();
  }
  // LibTorch's CPU norm sums floats in a few long chains, which lose 0.1% of 16 million squares.
  const at::Tensor dense = lines.contiguous();
  const std::int64_t width = dense.size(1);
  at::Tensor squares = at::empty({dense.size(0)}, at::kDouble);
  const auto* const data = dense.const_data_ptr<float>();
  auto* const results = squares.data_ptr<double>();
  cpu::parallel_for(
      dense.size(0), kWorkForThread / (width + 1), [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t line = begin; line < end; ++line) {
          results[line] =
              cpu::sum_of_squares({data + line * width, static_cast<std::size_t>(width)});
        }
      });
  return squares;
}

Squares squared_norms(const Outer& outer) {
  const auto options = outer.left.options().dtype(at::kDouble);
  Squares all{at::empty({outer.left.size(0)}, options), at::empty({outer.left.size(0)}, options)};
  for_chunks(outer, [&](std::int64_t first, std::int64_t count) {
    const at::Tensor left = outer.left.narrow(0, first, count);
    const at::Tensor right = outer.rights(first, count);
    const Squares part{all.values.narrow(0, first, count), all.magnitudes.narrow(0, first, count)};
    if (outer.positions() > 1 && cpu::kernels_apply(cpu::Work::kProducts, {left, right})) {
      squares_by_kernel(left, right, part);
    } else {
      const Squares found = squares_by_operators(left, right);
      part.values.copy_(found.values);
      part.magnitudes.copy_(found.magnitudes);
    }
  });
  return all;
}

Squares cross_terms(const Outer& outer, const Lookups& lookups) {
  const auto& [samples, ids, values] = lookups;
  const std::int64_t batch = outer.left.size(0);
  // The lookups are laid out as [batch, most], padded with zeros.
  const at::Tensor rank =
      at::arange(ids.size(0), ids.options()).sub(at::searchsorted(samples, samples));
  const std::int64_t most = rank.max().item<std::int64_t>() + 1;
  const at::Tensor slots = rank.add(samples, most);
  const at::Tensor id_grid = ids.new_zeros({batch * most}).index_copy_(0, slots, ids);
  const at::Tensor value_grid =
      values.new_zeros({batch * most, values.size(1)}).index_copy_(0, slots, values);
  return sum_terms(
      outer.left.gather(2, id_grid.view({batch, 1, most}).expand({-1, outer.positions(), -1})),
      outer.rights(0, batch).bmm(value_grid.view({batch, most, -1}).mT()).mul_(2));
}

void add_as_rows(const at::Tensor& rows, const Outer& outer, std::int64_t first) {
  const at::Tensor left = outer.left.narrow(0, first, rows.size(0)).to(rows.scalar_type()).mT();
  const at::Tensor right = outer.rights(first, rows.size(0)).to(rows.scalar_type());
  if (outer.taps == 1) {
    block_of(rows, outer, 1).baddbmm_(left, right);
  } else {
    add_product(block_of(rows, outer, 1), left.bmm(right), outer.taps);
  }
}

void add_weighted(const at::Tensor& total, const Outer& outer, const at::Tensor& weights) {
  const at::Tensor block = block_of(total, outer, 0);
  if (outer.taps > 1 && outer.height() % cpu::kLanes == 0 &&
      cpu::kernels_apply(cpu::Work::kProducts, {outer.left, outer.right})) {
    add_product(block, sum_by_kernel(outer, weights).t(), outer.taps);
    return;
  }
  const at::Tensor sum = outer.taps == 1 ? block : block.new_zeros(block.sizes());
  for_chunks(outer, [&](std::int64_t first, std::int64_t count) {
    at::Tensor left = outer.left.narrow(0, first, count);
    at::Tensor right = outer.rights(first, count);
    at::Tensor& narrower = outer.height() <= outer.width() ? left : right;
    narrower = narrower.mul(weights.narrow(0, first, count).view({count, 1, 1}));
    sum.addmm_(left.flatten(0, 1).t(), right.flatten(0, 1));
  });
  if (outer.taps > 1) {
    add_product(block, sum, outer.taps);
  }
}

}  // namespace dpnn::detail
