#pragma once

// Standard normal values from random bits, by Box and Muller's transform.

#include <cstdint>
#include <functional>
#include <span>

namespace dpnn::cpu {

/// Makes a value of each of `words`, of which there are evenly many. The first half gives the
/// pairs' radii, and the second their angles.
///
/// A radius whose word starts with eight zeros is a step further out, and starts again from
/// `another_word`. So each has 24 significant bits or more, and none is the largest possible.
void standard_normals(std::span<const std::uint32_t> words, std::span<float> values,
                      const std::function<std::uint32_t()>& another_word);

/// values[i] = round(values[i] / grid + normals[i] * spread) * unit. `grid` is a power of two.
struct Snap {
  double grid;
  double spread;
  double unit;
};
void add_and_snap(std::span<float> values, const float* normals, const Snap& snap);

}  // namespace dpnn::cpu
