#pragma once

#include <vector>

#include "model/stacks.h"
#include "stacks/sampler.h"
#include "stacks/symbols.h"

namespace perfgate {

/// Counts samples by the project's functions and scopes in them, and by where they leave its code.
Stacks fold_samples(const std::vector<StackSample>& samples, Symbols& symbols);

}  // namespace perfgate
