#pragma once

#include <cstdint>
#include <span>

namespace gate_bench {

/// FNV-1a over whole words. The result is kept from the optimiser, and dropped.
inline void hash_words(std::span<const std::uint32_t> words) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::uint32_t word : words) {
    hash = (hash ^ word) * 0x100000001b3;
  }
  asm volatile("" : : "r"(hash) : "memory");
}

}  // namespace gate_bench
