#pragma once

// Which functions took up a slowdown.

#include "model/result.h"
#include "model/stacks.h"

namespace perfgate {

/// The failed time that stacks can explain. Null if there is none.
const Metric* slowed_on_host(const CaseResult& result);

/// Adds the functions that grew to the causes of a result that slowed_on_host(), and its flame
/// graph.
void add_function_causes(const Stacks& before, const Stacks& now, CaseResult& result);

}  // namespace perfgate
