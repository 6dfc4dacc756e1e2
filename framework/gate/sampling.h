#pragma once

// What the orchestrator has one process, or a pair of them, measure.

#include <vector>

#include "gate/case_runner.h"
#include "model/evidence.h"

namespace perfgate {

/// Of a process's usual time beside its controls. It is enough to show a gross change.
inline constexpr double kLeastSampleShare = 0.2;

/// A process that stands at a case, and what it has measured so far.
struct Side {
  Worker* worker = nullptr;
  Counts counts{};
  Process process{};
};

/// Has a new process watch as many calls as the `earlier` did, or else `calls`. Unless `watch`, it
/// takes only its trace.
void count_process(Side& side, const CaseInfo& info, Processes earlier, bool watch,
                   std::int64_t calls);

/// Whether a second of the step would leak too much, so that it cannot be run at full speed.
bool leaks_much(const Counts& counts);

/// Once the side's worker has finished: has a plain process make as many calls as the `earlier`
/// did, or else `calls`.
void add_footprint(Side& side, CaseRunner& runner, Processes earlier, std::int64_t calls);

/// As it is judged and stored, so that its file gives the very same verdict.
Process rounded(Process process);

/// Times every prepared series for this `share` of one process's time.
Timings time_prepared(Worker& worker, const Iterations& prepared, const Slowdown& slowdown,
                      double share);

/// Adds the kernels of a GPU's `timings`, and leaves a CPU's alone. Launches stay slower once they
/// have been traced, so a worker measures nothing after this but further traces.
void trace_timed(Worker& worker, Timings& timings, const Slowdown& slowdown, double share);

/// Times the steps of the two in turn, so that only one runs at any moment. `number` counts the
/// case's pairs, and `slowdown` is the candidate's.
void time_in_turn(Side& base, Side& candidate, std::size_t number, const Slowdown& slowdown = {});

/// trace_timed() for two that have been timed in turn.
void trace_in_turn(Side& base, Side& candidate, const Slowdown& slowdown = {});

}  // namespace perfgate
