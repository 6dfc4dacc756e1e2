#pragma once

// Takes one case from its first process to its verdict.

#include <functional>

#include "gate/builds/references.h"
#include "judge/judge.h"

namespace perfgate {

/// Adds the items and bytes a second, by the mean time.
void add_throughput(const CaseInfo& info, CaseResult& result);

/// Calls `add_process` until the case is settled or its budget is spent, and puts the judgement in
/// `result`. `add_process` is told whether the case is suspect, and so worth a profile.
Evidence judge_sequentially(const Settings& settings, const CaseInfo& info,
                            const Reference& reference, const Policy& policy, CaseResult& result,
                            const std::function<void(Evidence&, bool suspect)>& add_process);

struct Gated {
  Evidence evidence;
  bool lacked_build = false;              ///< It needed pairs, and had only stored times.
  std::optional<ReferenceBuild> partner;  ///< What it was paired with.
};

/// Measures one case against its baselines, and where their times cannot decide, against the first
/// of `sources` that gives a build which runs. A `slowdown` is injected for calibration, which
/// also pairs a build with itself.
Gated gate_case(CaseRunner& runner, const Settings& settings, const StoredReference& reference,
                const std::vector<BuildSource>& sources, const Policy& policy, CaseResult& result,
                std::optional<double> slowdown = {});

}  // namespace perfgate
