#pragma once

// The one meaning of "worse" between two baselines of a case. `record` asks for a reason, a
// comparison honours one and the review looks for one, by the limits that the gate itself has.

#include <vector>

#include "model/baseline.h"
#include "model/policy.h"
#include "model/result.h"

namespace perfgate {

/// Each metric that both have, and that gates on its growth. It is `regressed` if it is worse, and
/// `inconclusive` if it is higher but `before` may only have missed that. It is shown only where
/// the gate would have it so.
std::vector<Metric> compare_baselines(const Baseline& before, const Baseline& now,
                                      const Policy& policy);

}  // namespace perfgate
