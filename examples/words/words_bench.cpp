#include <benchmark/benchmark.h>

#include "words.h"

static void BM_Count(benchmark::State& state) {
  const std::string text = make_text(state.range(0));
  for ([[maybe_unused]] auto pass : state) {
    benchmark::DoNotOptimize(count_distinct(text));
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(BM_Count)->Arg(512)->Arg(4096);
