// The library's own main() may be in a shared library, whose calls the linker cannot redirect.

#include <benchmark/benchmark.h>

BENCHMARK_MAIN();
