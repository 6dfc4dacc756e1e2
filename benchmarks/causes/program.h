#pragma once

#include <cstdint>
#include <string>

namespace causes {

std::uint64_t run_in_program(const std::string& text);
std::uint64_t run_on_helper(const std::string& text);
std::uint64_t run_in_library(const std::string& text);
std::uint64_t run_in_kernel(const std::string& text);

}  // namespace causes
