#pragma once

#include <string_view>

#include "workloads/workload.h"

namespace gate_bench {

/// The regression to put into the workloads. The default is unchanged code.
struct Injection {
  /// Main: every step takes this much longer, whatever the machine's speed at the moment.
  int slow_percent = 0;
  /// Main: every step holds 2% more tensor memory at its peak.
  bool peak = false;
  /// Main: every step keeps one small tensor for good.
  bool leak = false;
  /// Kinds: every case takes its regressed variant.
  bool kind = false;
  /// Main: one call in this many stalls, for 30% of what that many of the fastest calls take.
  int stall_period = 0;
  /// Main: the first call takes twice as long, and at least 50 ms more.
  bool startup = false;
  /// Main: every step keeps 64 bytes of heap for good.
  bool heap_leak = false;
  /// Main: one call in 100 holds twice the tensor memory, or keeps 64 bytes of heap.
  bool rare_peak = false;
  bool rare_leak = false;
};

/// Reads none, slow:PERCENT, stall:PERIOD (either without its colon too), or the name of a flag.
/// Throws std::invalid_argument.
Injection parse_injection(std::string_view text);

/// The injection named by the executable's extension (gate_cases.slow5), else by BENCH_INJECT.
/// The extension lets two programs differ when they inherit one environment.
Injection selected_injection();

/// A step that takes `percent` longer than the same call gives for a percent of zero.
Step with_slowdown(Step step, int percent);

/// The workload's step with the injection in it. A workload with no tensors ignores peak and leak.
Step make_injected_step(const Workload& workload, const Injection& injection);

/// Gives the step 50 ms of start-up if `built_in`, and then the injected one.
Step with_startup(const Step& step, bool built_in, const Injection& injection);

}  // namespace gate_bench
