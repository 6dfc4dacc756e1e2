#pragma once

// What the orchestrator has one process, or a pair of them, measure.

#include <vector>

#include "gate/worker.h"

namespace perfgate {

/// Has a new process watch `calls` calls, or as many as the last of the `earlier` did. Unless
/// `watch`, it takes only its trace, and the rest is that one's.
Counts count_process(Worker& worker, const CaseInfo& info, const std::vector<Measurement>& earlier,
                     bool watch, std::int64_t calls);

/// Times every prepared series for this `share` of one process's time, and on a GPU then traces the
/// kernels.
Timings time_prepared(Worker& worker, const Iterations& prepared, const Slowdown& slowdown = {},
                      double share = 1);

/// One of two processes at the same case, which has been counted.
struct Side {
  Worker* worker = nullptr;
  const Counts* counts = nullptr;
  Timings timings{};
};

/// Times the steps of the two in turn, so that only one runs at any moment. `number` counts the
/// case's pairs, and `slowdown` is the candidate's.
void time_in_turn(Side& base, Side& candidate, std::size_t number, const Slowdown& slowdown = {});

}  // namespace perfgate
