// A C interface to the Main workloads, so that pytest-benchmark times the very same code.

#include <cstddef>

#include "workloads/injection.h"
#include "workloads/workload.h"

extern "C" {

std::size_t workload_count() { return gate_bench::main_suite().size(); }

const char* workload_name(std::size_t index) { return gate_bench::main_suite()[index].name; }

/// The caller passes the result to free_step.
gate_bench::Step* make_step(std::size_t index) {
  gate_bench::use_one_thread();
  return new gate_bench::Step(gate_bench::make_injected_step(gate_bench::main_suite()[index],
                                                             gate_bench::selected_injection()));
}

void run_step(const gate_bench::Step* step) { (*step)(); }

void free_step(gate_bench::Step* step) { delete step; }

}  // extern "C"
