#pragma once

// Samples stacks, in processes of their own. A fault in one of the case's own is an Error, as it is
// in any other, and one of the other build's is a note.

#include <functional>
#include <optional>

#include "gate/case_runner.h"

namespace perfgate {

/// For a new baseline.
std::optional<Stacks> sample_for_baseline(CaseRunner& runner);

/// If the case's time has regressed, adds the functions that grew to `result`. It is held against
/// the case in the build that `other_build` gives, or failing that against `stored`.
/// `other_build` throws an Error if there is none.
void name_functions(CaseRunner& runner, const std::function<CaseRunner()>& other_build,
                    const std::optional<Stacks>& stored, CaseResult& result);

}  // namespace perfgate
