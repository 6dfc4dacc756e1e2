#pragma once

#include <cstddef>
#include <string>

std::string make_text(std::size_t words);
std::string fold_case(std::string text);
std::size_t count_distinct(const std::string& text);
