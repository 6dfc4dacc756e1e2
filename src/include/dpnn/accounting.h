#pragma once

// The privacy of DP-SGD with Poisson sampling, where neighbouring data sets differ by one added or
// removed sample. Both functions throw c10::Error for an argument out of range.

#include <cstdint>

namespace dpnn {

/// The ε that `steps` steps spend at this δ. It is never below the true value, and is infinite for
/// a noise multiplier of 0.
double epsilon(double sample_rate, double noise_multiplier, std::int64_t steps, double delta);

/// A noise multiplier with which those steps spend at most `epsilon`, within 0.1% of the least.
double noise_multiplier_for(double epsilon, double delta, double sample_rate, std::int64_t steps);

}  // namespace dpnn
