#include "kernels/norms.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/lanes.h"
#include "kernels/vectorize.h"

namespace dpnn::cpu {
namespace {

constexpr int kTileRows = 4;
/// So many columns of every row stay in the second-level cache.
constexpr std::int64_t kBlockColumns = 1024;

/// The sums of neighbouring lanes of the one, and then of the other.
template <class V>
V fold(const V& one, const V& other) {
  constexpr int kCount = kLanesOf<V>;
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return V{(2 * Lane < kCount ? one : other)[2 * Lane % kCount]...} +
           V{(2 * Lane < kCount ? one : other)[(2 * Lane + 1) % kCount]...};
  }(std::make_integer_sequence<int, kCount>());
}

/// Leaves in lane i of the first vector the sum of all lanes of vector i.
template <int Count, class V, std::size_t Size>
void fold_all(std::array<V, Size>& sums) {
  if constexpr (Count > 1) {
    unrolled<Count / 2>([&](int at) { sums[at] = fold(sums[2 * at], sums[2 * at + 1]); });
    fold_all<Count / 2>(sums);
  }
}

/// A tile has as many products as a vector has lanes. Rows past the last repeat it.
template <class V>
void add_tile(const Matrix& block, std::int64_t top, std::int64_t left, Dense<float> products) {
  constexpr int kCount = kLanesOf<V>;
  constexpr int kWidth = kCount / kTileRows;
  std::array<const float*, kTileRows + kWidth> rows{};
  unrolled<kTileRows + kWidth>([&](int at) {
    const std::int64_t row = at < kTileRows ? top + at : left + at - kTileRows;
    rows[at] = block.data + std::min(row, block.rows - 1) * block.row_stride;
  });
  std::array<V, kCount> sums{};
  const auto add_columns = [&](std::int64_t first, std::size_t bytes) {
    std::array<V, kTileRows + kWidth> values;
    unrolled<kTileRows + kWidth>([&](int at) {
      V value{};
      std::memcpy(&value, rows[at] + first, bytes);
      values[at] = value;
    });
    unrolled<kCount>(
        [&](int at) { sums[at] += values[at / kWidth] * values[kTileRows + at % kWidth]; });
  };
  std::int64_t first = 0;
  for (; first + kCount <= block.columns; first += kCount) {
    add_columns(first, sizeof(V));
  }
  if (first < block.columns) {
    add_columns(first, (block.columns - first) * sizeof(float));
  }
  fold_all<kCount>(sums);
  unrolled<kCount>([&](int at) {
    products.data[(top + at / kWidth) * products.row_stride + left + at % kWidth] += sums[0][at];
  });
}

template <class V>
void add_gram(const Matrix& matrix, Dense<float> products) {
  for (std::int64_t first = 0; first < matrix.columns; first += kBlockColumns) {
    const Matrix block =
        matrix.part(0, first, matrix.rows, std::min(kBlockColumns, matrix.columns - first));
    for (std::int64_t top = 0; top < matrix.rows; top += kTileRows) {
      for (std::int64_t left = 0; left < top + kTileRows; left += kLanesOf<V> / kTileRows) {
        add_tile<V>(block, top, left, products);
      }
    }
  }
}

std::int64_t whole_tiles(std::int64_t rows) { return ceil_div(rows, kTileRows) * kTileRows; }

}  // namespace

double sum_of_squares(std::span<const float> values) {
  constexpr int kSums = 4;
  constexpr std::size_t kBlock = 8 * kSums * kLanes;
  double total = 0;
  vectorized([&] {
    for (; values.size() >= kBlock; values = values.subspan(kBlock)) {
      std::array<Vec, kSums> sums{};
      unrolled<kBlock / kLanes>([&](int at) {
        const Vec vec = load(values.data() + at * kLanes);
        sums[at % kSums] += vec * vec;
      });
      total += sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    double rest = 0;
#pragma omp simd reduction(+ : rest)
    for (std::size_t at = 0; at < values.size(); ++at) {  // NOLINT(modernize-loop-convert)
      rest += static_cast<double>(values[at]) * values[at];
    }
    total += rest;
  });
  return total;
}

std::int64_t gram_size(std::int64_t rows) { return whole_tiles(rows) * whole_tiles(rows); }

std::int64_t gram(const Matrix& matrix, std::span<float> scratch) {
  const Dense<float> products{scratch.data(), whole_tiles(matrix.rows)};
  std::ranges::fill(scratch, 0.0F);
  if (!try_with_avx512([&] { add_gram<WideVec>(matrix, products); })) {
    vectorized([&] { add_gram<Vec>(matrix, products); });
  }
  return products.row_stride;
}

}  // namespace dpnn::cpu
