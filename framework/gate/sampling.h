#pragma once

// What the orchestrator has one process, or a pair of them, measure.

#include <vector>

#include "gate/case_runner.h"
#include "model/evidence.h"

namespace perfgate {

/// Of a process's usual time beside its controls. It is enough to show a gross change.
inline constexpr double kLeastSampleShare = 0.2;

/// How many calls a process can afford.
struct Pace {
  /// By the first process of today's build, once there is one.
  static Pace of(const Process* first);

  /// Whether a call takes so long that each one is worth saving.
  [[nodiscard]] bool is_slow() const;
  [[nodiscard]] std::int64_t least_rounds() const;

  double call_ns = 0;
  bool is_hurried = false;  ///< It has slowed grossly, which takes few calls to show.
};

/// A process that stands at a case, and what it has measured so far.
struct Side {
  Worker* worker = nullptr;
  Pace pace{};
  Counts counts{};
  Process process{};
  bool is_warm = false;  ///< Its step is slow, and would gain nothing from more calls.
};

/// Whether a step of `call_ns`, whose first calls take `startup_ns` more, is slow and is warm after
/// one call.
bool starts_warm(double call_ns, double startup_ns);

/// Has a new process watch as many calls as the `earlier` did, or else those of the `plan`, to
/// which it adds the times. One whose plan is brief takes only its trace, and a slow one not that.
void count_process(Side& side, const CaseInfo& info, Processes earlier, CallPlan plan);

/// Whether a second of the step would leak too much, so that it cannot be run at full speed.
bool leaks_much(const Counts& counts);

/// Once the side's worker has finished: has a plain process make as many calls as the `earlier`
/// did, or else `calls`.
void add_footprint(Side& side, CaseRunner& runner, Processes earlier, std::int64_t calls);

/// As it is judged and stored, so that its file gives the very same verdict.
Process rounded(Process process);

/// Times every prepared series for this `share` of one process's time, as its `controlled` times.
void time_prepared(Side& side, const Iterations& prepared, const Slowdown& slowdown, double share);

/// Adds a GPU's kernels to those, and leaves a CPU's alone. Launches stay slower once they
/// have been traced, so a worker measures nothing after this but further traces.
void trace_timed(Side& side, const Slowdown& slowdown, double share);

struct PairPlan {
  std::size_t number = 0;  ///< Of the case's pairs before it.
  double threshold = 0;
  Slowdown slowdown{};  ///< The candidate's.
  /// All that the candidate has prepared, if its turns are to be its `controlled` times too.
  std::optional<Iterations> controls{};
};

/// Times the steps of the two in turn, so that only one runs at any moment.
void time_in_turn(Side& base, Side& candidate, const PairPlan& plan);

/// trace_timed() for two that have been timed in turn.
void trace_in_turn(Side& base, Side& candidate, const Slowdown& slowdown = {});

}  // namespace perfgate
