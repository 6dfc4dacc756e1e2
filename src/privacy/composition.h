#pragma once

#include <span>

#include "privacy/loss_distribution.h"

namespace dpnn::privacy {

/// An upper bound on the ε of all the phases together. Throws c10::Error for a value out of range.
double composed_epsilon(std::span<const Phase> phases, double delta);

}  // namespace dpnn::privacy
