#include <benchmark/benchmark.h>

#include <string>

#include "steps.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const own_code::Workload& workload : own_code::workloads()) {
    own_code::use_threads(workload.threads);
    const own_code::Step step = workload.make();
    step();  // A slow first call would cut the iteration count of every repetition.
    const std::string name = std::string("Own.") + workload.name;
    benchmark::RegisterBenchmark(name.c_str(), [step, workload](benchmark::State& state) {
      own_code::use_threads(workload.threads);
      for ([[maybe_unused]] auto iteration : state) {
        step();
      }
    });
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
}
