#pragma once

// Eight floats as one value, for kernels that run under vectorized() and that the compiler would
// not vectorise well as plain loops.

#include <cstdint>
#include <cstring>
#include <utility>

namespace dpnn::cpu {

using Vec = float __attribute__((vector_size(32)));
inline constexpr std::int64_t kLanes = 8;
/// For try_with_avx512().
using WideVec = float __attribute__((vector_size(64)));
template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(float);

constexpr std::int64_t ceil_div(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}
constexpr std::int64_t whole_lanes(std::int64_t count) { return ceil_div(count, kLanes) * kLanes; }

/// Calls `body(0)` to `body(Count - 1)` with no loop, so that arrays it indexes stay in registers.
template <int Count, class Body>
void unrolled(const Body& body) {
  [&]<int... Index>(std::integer_sequence<int, Index...>) {
    (body(Index), ...);
  }(std::make_integer_sequence<int, Count>());
}

template <class V = Vec>
V load(const float* data) {
  V vec;
  std::memcpy(&vec, data, sizeof vec);
  return vec;
}

template <class V>
void store(float* data, V vec) {
  std::memcpy(data, &vec, sizeof vec);
}

inline float sum_lanes(Vec vec) {
  using Half = float __attribute__((vector_size(16)));
  const Half four = Half{vec[0], vec[1], vec[2], vec[3]} + Half{vec[4], vec[5], vec[6], vec[7]};
  const Half two = four + Half{four[2], four[3], four[2], four[3]};
  return two[0] + two[1];
}

}  // namespace dpnn::cpu
