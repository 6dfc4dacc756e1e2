// Eight benchmarks, each written in another of Google Benchmark's ways.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "../own_code/edits.h"

namespace {

using own_code::Slowed;

std::vector<int> random_numbers(std::size_t count) {
  std::vector<int> numbers(count);
  std::generate(numbers.begin(), numbers.end(), std::minstd_rand(count));
  return numbers;
}

void BM_Sort(benchmark::State& state) {
  const std::vector<int> unsorted = random_numbers(state.range(0));
  std::vector<int> numbers;
  for ([[maybe_unused]] auto pass : state) {
    state.PauseTiming();
    numbers = unsorted;
    state.ResumeTiming();
    const Slowed slowed;
    std::sort(numbers.begin(), numbers.end());
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(BM_Sort)->Arg(20'000);

class Table : public benchmark::Fixture {
 public:
  void SetUp(benchmark::State& /*state*/) override {
    table = {};
    for (const int key : keys) {
      table[key] = 1;
    }
  }

  std::vector<int> keys = random_numbers(10'000);
  std::unordered_map<int, int> table;
};

BENCHMARK_F(Table, LookUp)(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    const Slowed slowed;
    for (const int key : keys) {
      benchmark::DoNotOptimize(table.find(key)->second);
    }
  }
}

void BM_Join(benchmark::State& state) {
  while (state.KeepRunning()) {
    const Slowed slowed;
    std::string text;
    for (int word = 0; word < 2000; ++word) {
      text += "a rather long word " + std::to_string(word);
    }
    benchmark::DoNotOptimize(text.data());
  }
}
BENCHMARK(BM_Join);

void BM_Copy(benchmark::State& state) {
  const std::vector<char> from(state.range(0), 1);
  std::vector<char> to(from.size());
  for ([[maybe_unused]] auto pass : state) {
    const Slowed slowed;
    std::memcpy(to.data(), from.data(), from.size());
    benchmark::DoNotOptimize(to.data());
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(BM_Copy)->Arg(2 << 20);

template <class Number>
void BM_Multiply(benchmark::State& state) {
  constexpr std::size_t kSide = 96;
  const std::vector<Number> factor(kSide * kSide, 1);
  std::vector<Number> product(kSide * kSide);
  for ([[maybe_unused]] auto pass : state) {
    const Slowed slowed;
    std::fill(product.begin(), product.end(), 0);
    for (std::size_t cell = 0; cell < kSide * kSide; ++cell) {
      for (std::size_t column = 0; column < kSide; ++column) {
        product[cell / kSide * kSide + column] +=
            factor[cell] * factor[cell % kSide * kSide + column];
      }
    }
    benchmark::DoNotOptimize(product.data());
  }
}
BENCHMARK_TEMPLATE(BM_Multiply, float);

[[gnu::noinline]] void add_roots(int count) {
  const Slowed slowed;
  double sum = 0;
  for (int number = 0; number < count; ++number) {
    sum = std::sqrt(sum + number);
  }
  benchmark::DoNotOptimize(sum);
}

void BM_Manual(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  for ([[maybe_unused]] auto pass : state) {
    const Clock::time_point start = Clock::now();
    add_roots(10'000);
    state.SetIterationTime(std::chrono::duration<double>(Clock::now() - start).count());
    benchmark::DoNotOptimize(random_numbers(1000).data());
  }
}
BENCHMARK(BM_Manual)->UseManualTime();

void BM_Threads(benchmark::State& state) {
  for ([[maybe_unused]] auto pass : state) {
    add_roots(20'000);
  }
}
BENCHMARK(BM_Threads)->Threads(2)->UseRealTime();

void BM_Short(benchmark::State& state) {
  const std::vector<int> numbers = random_numbers(4096);
  std::vector<long> sums(numbers.size());
  for ([[maybe_unused]] auto pass : state) {
    const Slowed slowed;
    std::partial_sum(numbers.begin(), numbers.end(), sums.begin(), std::bit_xor<>());
    benchmark::DoNotOptimize(sums.data());
  }
}
BENCHMARK(BM_Short);

}  // namespace
