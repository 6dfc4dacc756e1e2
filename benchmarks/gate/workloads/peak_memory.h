#pragma once

#include <cstdint>

#include "workloads/workload.h"

namespace gate_bench {

/// The most tensor bytes that a steady-state step holds above what was live when it began.
/// Measured through LibTorch's memory reporter, so it owes nothing to the gate under test.
std::int64_t measure_peak_bytes(const std::function<Step()>& make_step);

}  // namespace gate_bench
