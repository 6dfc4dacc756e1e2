// The Main workloads and the empty step under Google Benchmark, named as in gate_cases.

#include <benchmark/benchmark.h>

#include <exception>
#include <iostream>
#include <string>

#include "workloads/injection.h"
#include "workloads/workload.h"

namespace gate_bench {
namespace {

void time_step(benchmark::State& state, const Step& step) {
  for ([[maybe_unused]] auto iteration : state) {
    step();
  }
}

void time_nothing(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    asm volatile("" : : : "memory");  // perfgate's sink for a step that returns nothing
  }
}

void register_benchmarks() {
  for (const Workload& workload : main_suite()) {
    const Step step = make_injected_step(workload, selected_injection());
    step();  // A slow first call would cut the iteration count of every repetition.
    const std::string name = std::string("Main.") + workload.name;
    benchmark::RegisterBenchmark(name.c_str(), time_step, step);
  }
  benchmark::RegisterBenchmark("Overhead.empty", time_nothing);
}

}  // namespace
}  // namespace gate_bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 2;
  }
  gate_bench::use_one_thread();
  gate_bench::register_benchmarks();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "gbench_cases: " << error.what() << '\n';
  return 2;
}
