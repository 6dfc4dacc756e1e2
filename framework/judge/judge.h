#pragma once

#include <vector>

#include "judge/reference.h"
#include "model/measurement.h"
#include "model/policy.h"
#include "model/result.h"

namespace perfgate {

/// What the processes so far have found. A process that was not timed has no rounds.
struct Evidence {
  std::vector<Measurement> processes;
  Profile profile;
  bool final_test = false;
  /// Whether the next process has to watch its calls, or needs only a brief pass.
  bool watch_next = true;

  [[nodiscard]] std::vector<Timings> timings() const;
};

struct Judgement {
  CaseResult result;
  /// False while another process could change the verdict.
  bool settled = false;
  bool watch_next = false;
};

/// Why the step seems to do nothing, so that no slowdown in it could show. Empty if it does work.
std::string describe_idle_step(const Evidence& evidence, const Reference& reference);

/// `result` has the case's names, and no findings yet.
Judgement judge(const Evidence& evidence, const Reference& reference, const Policy& policy,
                CaseResult result = {});

}  // namespace perfgate
