#pragma once

// Holds one case against its baselines: by their times, or by pairs with the build behind them.

#include "gate/builds/references.h"
#include "gate/measurer.h"

namespace perfgate {

struct Gated {
  Counts first;                           ///< Of today's first process.
  bool lacked_build = false;              ///< It needed pairs, and had only stored times.
  std::optional<ReferenceBuild> partner;  ///< What it was paired with.
};

/// Where stored times cannot decide, the case is paired with the first of `sources` that gives a
/// build which runs. A `slowdown` is injected for calibration, which also pairs a build with
/// itself.
Gated gate_case(CaseRunner& runner, Baselines stored, const std::vector<BuildSource>& sources,
                const Policy& policy, CaseResult& result, std::optional<double> slowdown = {});

}  // namespace perfgate
