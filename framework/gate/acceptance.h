#pragma once

#include "model/evidence.h"
#include "store/snapshot.h"

namespace perfgate {

/// What a branch has accepted for one case, with a reason that the base does not have: whatever is
/// worse in its baselines than in the base's. Those of `here` count if they have such a reason, and
/// otherwise those of every class with the same kind of device. The reason is empty if none has.
Acceptance find_accepted(const Snapshot& base, const Snapshot& branch, const CaseId& id,
                         const Environment& here, const Policy& policy);

}  // namespace perfgate
