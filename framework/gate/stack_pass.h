#pragma once

// Samples stacks, in processes of their own. What goes wrong there is a note, and changes no
// verdict.

#include <functional>
#include <optional>

#include "gate/case_runner.h"

namespace perfgate {

/// For a new baseline.
std::optional<Stacks> sample_for_baseline(CaseRunner& runner, CaseResult& result);

/// If the case's time has regressed, adds the functions that grew to `result`. It is held against
/// the case in the build that `other_build` gives, or failing that against `stored`.
/// `other_build` throws an Error if there is none.
void name_functions(CaseRunner& runner, const std::function<CaseRunner()>& other_build,
                    const std::optional<Stacks>& stored, CaseResult& result);

}  // namespace perfgate
