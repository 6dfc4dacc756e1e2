#pragma once

// Five stages of a text pipeline, for each of the places where users' code runs. variant.h says
// which of the twenty does more work, and by how much.

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string>
#include <unordered_map>

#include "program.h"

#if __has_include("variant.h")
#include "variant.h"
#else
constexpr int kSlowedPlace = -1;
constexpr int kSlowedStage = -1;
constexpr double kExtraWork = 0;
constexpr unsigned kPadding = 1;
#endif

namespace causes {

enum Place : std::uint8_t { kProgram, kKernel, kLibrary, kHelper };

/// Every function is static, as a user's helpers are. Each has code of its own in each place.
namespace {

/// Calls `body` for each index, and then again for some.
template <Place Where, int Stage>
[[gnu::always_inline]] inline void over(std::size_t count, const auto& body) {
  asm volatile("jmp 1f; .skip %c0, 0x90; .p2align 6; 1:"
               :
               : "i"(1 + (kPadding * (Stage + 3) + Where * 64) % 2048));
  static const volatile double kWork =
      1 + (Where == kSlowedPlace && Stage == kSlowedStage ? kExtraWork : 0);
  for (auto left = static_cast<std::size_t>(static_cast<double>(count) * kWork); left > 0;) {
    const std::size_t now = std::min(left, count);
    for (std::size_t index = 0; index < now; ++index) {
      body(index);
    }
    left -= now;
  }
}

template <Place Where>
[[gnu::noinline]] std::string fold_case(const std::string& text) {
  std::string folded = text;
  over<Where, 0>(text.size(),
                 [&](std::size_t at) { folded[at] = static_cast<char>(std::tolower(text[at])); });
  return folded;
}

template <Place Where>
[[gnu::noinline]] std::uint64_t hash_text(const std::string& text) {
  std::uint64_t hash = 0;
  over<Where, 1>(text.size(), [&](std::size_t at) {
    hash = (hash ^ static_cast<unsigned char>(text[at])) * 1099511628211U;
  });
  return hash;
}

template <Place Where>
[[gnu::noinline]] std::uint64_t count_words(const std::string& text) {
  std::unordered_map<std::string, int> counts;
  over<Where, 2>(text.size() / 64,
                 [&](std::size_t word) { ++counts[text.substr(word % 16 * 64, 24)]; });
  return counts.size();
}

template <Place Where>
[[gnu::noinline]] std::uint64_t sort_windows(const std::string& text) {
  std::uint64_t sum = 0;
  over<Where, 3>(text.size() / 256, [&](std::size_t window) {
    std::string letters = text.substr(window % 4 * 32, 32);
    std::ranges::sort(letters);
    sum += static_cast<unsigned char>(letters[16]);
  });
  return sum;
}

template <Place Where>
[[gnu::noinline]] std::uint64_t smooth_scores(const std::string& text) {
  double score = 1;
  over<Where, 4>(text.size() / 4, [&](std::size_t at) { score = text[at] / (1 + score); });
  return static_cast<std::uint64_t>(score);
}

template <Place Where>
[[gnu::noinline]] std::uint64_t run_stages(const std::string& text) {
  const std::string folded = fold_case<Where>(text);
  return hash_text<Where>(folded) + count_words<Where>(folded) + sort_windows<Where>(folded) +
         smooth_scores<Where>(folded);
}

}  // namespace
}  // namespace causes
