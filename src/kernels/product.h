#pragma once

// A single-threaded float matrix product for operands that fit in a core's caches, and that are too
// small for a BLAS call to pay or not laid out for one. A BLAS packs its operands in every call.
// Here the left one is read in place, and the right one is too, unless the caller has packed it.
// It is fast only where has_avx2().

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "kernels/matrix.h"
#include "kernels/packed_matrix.h"
#include "kernels/prefetch.h"

namespace dpnn::cpu {

/// A left operand whose element (i, j) is data[row_offsets[i] + column_offsets[j]].
struct Gathered {
  const float* data;
  const std::int64_t* row_offsets;
  const std::int64_t* column_offsets;
  std::int64_t rows;
  std::int64_t columns;
};

/// Adds an innermost axis to a list of offsets, which starts as {0}.
void add_axis(std::vector<std::int64_t>& offsets, std::int64_t count, std::int64_t stride);

/// A right operand whose rows are contiguous. `columns` is a multiple of kLanes.
struct InPlace {
  const float* data;
  std::int64_t columns;
  std::int64_t row_stride;
};

/// Where a product's contiguous rows go, and what they are added to: nothing, one row with a stride
/// of 0, or the output itself.
struct Output {
  float* data;
  std::int64_t row_stride;
  const float* start = nullptr;
  std::int64_t start_stride = 0;
};

inline Output output_to(float* data, std::int64_t row_stride, bool add) {
  return {data, row_stride, add ? data : nullptr, row_stride};
}

// `right` has a row for each column of `left`, and at least one. A row of the output depends on no
// other row of `left`.

/// A product is bound by arithmetic, so it can fetch `upcoming` into the cache on the side.
void multiply(const Matrix& left, const PackedMatrix& right, const Output& output,
              std::initializer_list<Upcoming> upcoming = {});
void multiply(const Matrix& left, const InPlace& right, const Output& output);
void multiply(const Gathered& left, const InPlace& right, const Output& output,
              std::initializer_list<Upcoming> upcoming = {});

/// The columns of an InPlace operand that one pass over the left one covers, and as many of their
/// rows as stay in the first-level cache.
std::int64_t columns_in_a_pass();
inline std::int64_t rows_in_a_pass() { return 4096 / columns_in_a_pass(); }

/// How many products of `size` multiply-adds repay waking a thread.
inline std::int64_t product_grain(std::int64_t size) { return 1 + 250'000 / size; }

}  // namespace dpnn::cpu
