#include "kernels/gaussian.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/vectorize.h"

namespace dpnn::cpu {
namespace {

constexpr std::uint32_t kLeastWord = 1U << 24;
constexpr float kLn2 = std::numbers::ln2_v<float>;

/// -log((word + 1/2) / 2^32), which is exponentially distributed.
float exponential(std::uint32_t word) {
  constexpr std::int32_t kRootOfHalf = 0x3f3504f3;
  constexpr int kFractionBits = 23;
  const auto bits = std::bit_cast<std::int32_t>(static_cast<float>(word) * 0x1p-32F);
  const std::int32_t exponent = (bits - kRootOfHalf) >> kFractionBits;
  const float scaled = std::bit_cast<float>(bits - exponent * (1 << kFractionBits)) - 1;
  // Near 1, a float has too few bits to tell the smallest radii apart.
  const float near_one = (static_cast<float>(static_cast<std::int32_t>(word)) + 0.5F) * 0x1p-32F;
  const float excess = exponent == 0 ? near_one : scaled;
  const float s = excess / (2 + excess);
  const float t = s * s;
  const float logarithm = s * (2 + t * (2.F / 3 + t * (2.F / 5 + t * (2.F / 7 + t * (2.F / 9)))));
  return static_cast<float>(-exponent) * kLn2 - logarithm;
}

/// `first` holds the pairs' exponential values. The two lowest bits of a word choose a quarter of
/// the circle, and the rest an angle within it.
void turn(const std::uint32_t* words, float* first, float* second, std::size_t pairs) {
#pragma omp simd
  for (std::size_t at = 0; at < pairs; ++at) {
    const std::uint32_t word = words[at];
    const float angle = static_cast<float>(static_cast<std::int32_t>((word & ~3U) | 2U)) *
                        (std::numbers::pi_v<float> * 0x1p-33F);
    const float t = angle * angle;
    const float sine =
        angle * (1 + t * (-1.F / 6 + t * (1.F / 120 + t * (-1.F / 5040 + t * (1.F / 362880)))));
    const float cosine = 1 + t * (-0.5F + t * (1.F / 24 + t * (-1.F / 720 + t * (1.F / 40320))));
    const float length = std::sqrt(2 * first[at]);
    const float radius = (word & 1U) != 0 ? -length : length;
    first[at] = radius * ((word & 2U) != 0 ? sine : cosine);
    second[at] = radius * ((word & 2U) != 0 ? cosine : sine);
  }
}

}  // namespace

void standard_normals(std::span<const std::uint32_t> words, std::span<float> values,
                      const std::function<std::uint32_t()>& another_word) {
  const std::size_t pairs = words.size() / 2;
  const std::uint32_t* const radii = words.data();
  float* const first = values.data();
  vectorized([=] {
#pragma omp simd
    for (std::size_t at = 0; at < pairs; ++at) {
      first[at] = exponential(radii[at]);
    }
  });
  for (std::size_t at = 0; at < pairs; ++at) {
    if (std::uint32_t word = radii[at]; word < kLeastWord) [[unlikely]] {
      // The distribution has no memory: beyond any point, it starts afresh.
      for (first[at] = 0; word < kLeastWord; word = another_word()) {
        first[at] += 8 * kLn2;
      }
      first[at] += exponential(word);
    }
  }
  vectorized([=] { turn(radii + pairs, first, first + pairs, pairs); });
}

void add_and_snap(std::span<float> values, const float* normals, const Snap& snap) {
  const double per_grid = 1 / snap.grid;
  vectorized([=, data = values.data(), count = values.size()] {
#pragma omp simd
    for (std::size_t at = 0; at < count; ++at) {
      data[at] = static_cast<float>(std::rint(data[at] * per_grid + normals[at] * snap.spread) *
                                    snap.unit);
    }
  });
}

}  // namespace dpnn::cpu
