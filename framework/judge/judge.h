#pragma once

// From evidence to a verdict:
//
//   Evidence -> clocks, calls, counts, costs and blind spots -> Findings -> combine -> Judgement
//
// Each metric's finding comes from one of the two rules in rules.h, and schedule.h says when a case
// has had enough processes.

#include <functional>

#include "judge/schedule.h"
#include "model/evidence.h"
#include "model/result.h"

namespace perfgate {

struct Judgement {
  CaseResult result{};
  Need need = Need::kPlainProcess;
  bool is_suspect = false;  ///< Some time is undecided, and estimated above its limit.
  bool is_gross = false;    ///< Such a time is grossly over its reference too.
  /// Some time is undecided, and where its code lies could be why.
  bool doubts_layout = false;
  /// Without this, a pair has nothing left to decide but its clocks.
  bool wants_controls = true;
};

/// Calls `add_process` until the verdict is settled. That is given the judgement so far, adds what
/// it needs to `evidence`, and says whether there could be another process after this one.
Judgement judge_in_turn(const Evidence& evidence,
                        const std::function<bool(const Judgement&)>& add_process);

/// Judges evidence that is complete as it was judged while it grew. So it may stop before the end.
Judgement judge_again(const Evidence& evidence);

}  // namespace perfgate
