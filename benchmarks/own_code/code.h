#pragma once

// The code under test. It needs no LibTorch, so that it is quick to build again.

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace own_code {

// In the shared library.
void filter(std::span<const float> signal, std::span<const float> taps, std::span<float> result);
std::size_t count_tokens(std::string_view text);
void add_scaled(std::span<const float> one, std::span<const float> other, std::span<float> result);
void activate(std::span<const float> values, std::span<float> result);

// In the program.
std::size_t count_distinct(const std::vector<std::string>& words);
float median_of(std::span<const float> values, std::span<float> scratch);
void run_layer(const std::function<void()>& layer);

}  // namespace own_code
