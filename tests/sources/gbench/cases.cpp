// Benchmarks as users write them, with nothing of perfgate's. Some fail on purpose.

#include <benchmark/benchmark.h>
#include <sys/auxv.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

/// Stands in for an edit to the code.
bool changed(const std::string& word) {
  const char* const changes = std::getenv("E2E_CHANGES");
  return changes != nullptr && std::string(changes).find(word) != std::string::npos;
}

/// A chain of divisions, about 0.02 ms a unit.
[[gnu::always_inline]] inline void divide(std::int64_t units) {
  double value = 1;
  for (std::int64_t link = 0; link < units * 1000; ++link) {
    value = 3 / (1 + 3 / (1 + 3 / (1 + 3 / (1 + value))));
  }
  benchmark::DoNotOptimize(value);
}

[[gnu::noinline]] void tidy_up(std::int64_t units) { divide(units); }

void take_memory(std::size_t bytes) {
  std::vector<char> block(bytes);
  benchmark::DoNotOptimize(block.data());
}

void BM_Range(benchmark::State& state) {
  take_memory(changed("setup") ? 8 << 20 : 1);
  const bool is_slower = changed("slower");
  std::int64_t passes = 0;
  for ([[maybe_unused]] auto pass : state) {
    divide(1);
    tidy_up(is_slower ? 20 : 0);
    take_memory(state.range(0));
    ++passes;
  }
  if (passes != state.iterations()) {
    state.SkipWithError("iterations() is not the number of passes");
  }
  state.SetItemsProcessed(passes * 7);
  state.SetBytesProcessed(passes * 14);
  state.counters["own"] = 3;
}
BENCHMARK(BM_Range)->Range(1 << 15, 1 << 18);
BENCHMARK(BM_Range)->Name("BM_Named(a+b)")->ArgNames({"size", "sign"})->Args({64, -1});

void BM_KeepRunning(benchmark::State& state) {
  std::int64_t passes = 0;
  while (state.KeepRunningBatch(state.range(0))) {
    divide(1);
    if (passes += state.range(0); passes != state.iterations()) {
      state.SkipWithError("iterations() does not follow the loop");
    }
  }
}
BENCHMARK(BM_KeepRunning)->Arg(1)->Arg(8);

template <class Element>
void BM_Template(benchmark::State& state) {
  while (state.KeepRunning()) {
    take_memory(10000 * sizeof(Element));
  }
}
BENCHMARK_TEMPLATE(BM_Template, double);

class Rows : public benchmark::Fixture {
 public:
  void SetUp(benchmark::State& state) override { rows.assign(state.max_iterations, 0); }
  std::vector<char> rows;
};

BENCHMARK_F(Rows, OneForEachIteration)(benchmark::State& state) {
  std::size_t next = 0;
  for ([[maybe_unused]] auto pass : state) {
    rows.at(next++) = 1;
    divide(1);
  }
}

void BM_Paused(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    state.PauseTiming();
    take_memory(4 << 20);
    divide(50);
    state.ResumeTiming();
    take_memory(100'000);
    divide(1);
    state.PauseTiming();
    divide(50);
    state.ResumeTiming();
  }
}
BENCHMARK(BM_Paused);

void BM_Manual(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    divide(1);
    state.SetIterationTime(changed("slower") ? 0.75 : 0.25);
  }
}
BENCHMARK(BM_Manual)->UseManualTime();

/// Tells a time that depends on where its code lies, in a program that is named for that.
void BM_Placed(benchmark::State& state) {
  const std::string name = program_invocation_short_name;
  const bool is_moved = getauxval(AT_PHDR) % 4096 != sizeof(Elf64_Ehdr);
  if (is_moved && name == "fragile") {
    std::abort();
  }
  const bool is_slower = name == "slower" || name == "fragile" || (name == "unlucky" && !is_moved);
  for ([[maybe_unused]] auto pass : state) {
    divide(1);
    state.SetIterationTime(is_slower ? 30e-6 : 25e-6);
  }
}
BENCHMARK(BM_Placed)->UseManualTime();

void BM_Threads(benchmark::State& state) {
  static std::atomic<std::int64_t> passes;
  if (state.thread_index() == 0) {
    passes = 0;
  }
  const bool is_slower = changed("slower") && state.thread_index() == 1;
  for ([[maybe_unused]] auto pass : state) {
    divide(1);
    tidy_up(is_slower ? 40 : 0);
    ++passes;
  }
  if (state.thread_index() == 0 && passes != state.iterations() * state.threads()) {
    state.SkipWithError("the threads have not made the same passes");
  }
}
BENCHMARK(BM_Threads)->Threads(2);

void BM_Appends(benchmark::State& state) {
  static std::vector<std::string> for_good;
  std::vector<std::string> own;
  std::vector<std::string>& lines = changed("leak") ? for_good : own;
  for ([[maybe_unused]] auto pass : state) {
    divide(1);
    lines.emplace_back(100, 'x');
  }
}
BENCHMARK(BM_Appends);

void BM_Fixed(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    divide(1);
  }
}
BENCHMARK(BM_Fixed)->Iterations(3)->Repetitions(10);
BENCHMARK(BM_Fixed)->Repetitions(10);
BENCHMARK(BM_Fixed)->MinTime(2);
BENCHMARK(BM_Fixed)->Name("BM_FaultTwice")->Arg(1)->Arg(1);

void BM_FaultBefore(benchmark::State& state) { state.SkipWithError("no such file"); }
BENCHMARK(BM_FaultBefore);

void BM_FaultInside(benchmark::State& state) {
  static std::atomic<int> passes;
  for ([[maybe_unused]] auto pass : state) {
    if (state.thread_index() == state.threads() - 1 && ++passes > 5) {
      state.SkipWithError("wrong answer");
      break;
    }
  }
}
BENCHMARK(BM_FaultInside)->Threads(1)->Threads(2);

void BM_FaultThrown(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    throw std::runtime_error("no such layer");
  }
}
BENCHMARK(BM_FaultThrown);

void BM_FaultNoLoop(benchmark::State& state) {
  // With a const end, it is the library's own loop, as in a source that was built elsewhere.
  auto at = state.begin();
  for (const auto end = state.end(); at != end; ++at) {
    divide(1);
  }
}
BENCHMARK(BM_FaultNoLoop);

}  // namespace
