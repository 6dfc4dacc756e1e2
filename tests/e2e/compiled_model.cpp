// Stands for an AOTInductor model: a library that has its weights, and its entry point's name.

#include <cstddef>

asm(".section .rodata\n.globl kWeights\n.hidden kWeights\nkWeights: .fill 24 << 20, 1, 1\n.text");
// NOLINTNEXTLINE(modernize-avoid-c-arrays): its size is the assembler's.
extern "C" const char kWeights[];

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int AOTInductorModelContainerRun() {
  int sum = 0;
  for (std::size_t at = 0; at < 24 << 20; at += 4096) {
    sum += kWeights[at];
  }
  return sum;
}
