#include <cmath>

#include "code.h"
#include "edits.h"

namespace own_code {

void before_filter() { unrelated_code<1>(); }

void filter(std::span<const float> signal, std::span<const float> taps, std::span<float> result) {
  const Slowed slowed;
  std::ranges::fill(result, 0.0F);
  for (std::size_t tap = 0; tap < taps.size(); ++tap) {
    for (std::size_t at = 0; at < result.size(); ++at) {
      result[at] += taps[tap] * signal[at + tap];
    }
  }
}

void before_tokens() { unrelated_code<2>(); }

std::size_t count_tokens(std::string_view text) {
  const Slowed slowed;
  enum class In : char { kSpace, kWord, kNumber } state = In::kSpace;
  std::size_t tokens = 0;
  for (const char letter : text) {
    if (letter >= 'a' && letter <= 'z') {
      tokens += state == In::kWord ? 0 : 1;
      state = In::kWord;
    } else if (letter >= '0' && letter <= '9') {
      tokens += state == In::kSpace ? 1 : 0;
      state = state == In::kWord ? state : In::kNumber;
    } else if (letter != '.' || state != In::kNumber) {
      tokens += letter == ' ' ? 0 : 1;
      state = In::kSpace;
    }
  }
  return tokens;
}

void before_add() { unrelated_code<3>(); }

void add_scaled(std::span<const float> one, std::span<const float> other, std::span<float> result) {
  const Slowed slowed;
  for (std::size_t at = 0; at < result.size(); ++at) {
    result[at] = one[at] + 3 * other[at];
  }
}

void before_activate() { unrelated_code<4>(); }

void activate(std::span<const float> values, std::span<float> result) {
  const Slowed slowed;
  for (std::size_t at = 0; at < result.size(); ++at) {
    result[at] = values[at] * (0.5F + 0.5F * values[at] / (1 + std::abs(values[at])));
  }
}

}  // namespace own_code
