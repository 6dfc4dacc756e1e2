#pragma once

// What the orchestrator has one process, or a pair of them, measure.

#include <vector>

#include "gate/worker.h"

namespace perfgate {

/// Has a new process watch `calls` calls, or as many as the last of the `earlier` did. Unless
/// `watch`, it takes only its trace, and the rest is that one's.
Counts count_process(Worker& worker, const CaseInfo& info, const std::vector<Measurement>& earlier,
                     bool watch, std::int64_t calls);

/// Times every prepared series for this `share` of one process's time.
Timings time_prepared(Worker& worker, const Iterations& prepared, const Slowdown& slowdown,
                      double share);

/// Adds the kernels of a GPU's `timings`, and leaves a CPU's alone. Launches stay slower once they
/// have been traced, so a worker measures nothing after this but further traces.
void trace_timed(Worker& worker, Timings& timings, const Slowdown& slowdown, double share);

/// One of two processes at the same case, which has been counted.
struct Side {
  Worker* worker = nullptr;
  const Counts* counts = nullptr;
  Timings timings{};
};

/// Times the steps of the two in turn, so that only one runs at any moment. `number` counts the
/// case's pairs, and `slowdown` is the candidate's.
void time_in_turn(Side& base, Side& candidate, std::size_t number, const Slowdown& slowdown = {});

/// trace_timed() for two that have been timed in turn.
void trace_in_turn(Side& base, Side& candidate, const Slowdown& slowdown = {});

}  // namespace perfgate
