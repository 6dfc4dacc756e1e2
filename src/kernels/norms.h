#pragma once

// Squared L2 norms of one sample's gradient, on one thread.

#include <cstdint>
#include <span>

#include "kernels/matrix.h"

namespace dpnn::cpu {

/// Within a few roundings of a float, however long the list. Infinite if a square overflows.
double sum_of_squares(std::span<const float> values);

/// The entries of `scratch` that gram() needs for so many rows.
std::int64_t gram_size(std::int64_t rows);

/// The products of each row of `matrix`, whose column stride is 1, with itself and each earlier
/// one. That of rows i and j lands at scratch[i * stride + j]; the stride is returned.
std::int64_t gram(const Matrix& matrix, std::span<float> scratch);

}  // namespace dpnn::cpu
