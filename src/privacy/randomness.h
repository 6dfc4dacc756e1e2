#pragma once

// All that must not be predictable. The bits come from OpenSSL's private generator, which the
// system seeds, and seeds again after a fork.

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace dpnn::privacy {

/// Each row of `size` with a chance of `rate`, in order, as int64.
at::Tensor poisson_sample(std::int64_t size, double rate);

/// A whole number of 52 bits, which no other engine will have drawn.
double secure_name();

/// Replaces the contiguous `total`, of floats or doubles, with (total + noise) / divisor.
///
/// A sum of floats can take only some values, and which ones tells what the noise was added to
/// (Mironov, CCS 2012). So the sum is rounded to a grid of about deviation / 1000, which depends on
/// no data, and on which the far finer noise reaches every point.
void add_noise(const at::Tensor& total, double deviation, double divisor);

}  // namespace dpnn::privacy
