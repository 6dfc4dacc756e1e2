#pragma once

// How far a stored time can be trusted, and so when pairs must decide in its place.

#include "model/evidence.h"

namespace perfgate {

/// The part of the step's time by which its control can be wrong about the machine.
double misjudgement(const Control& control);

/// Whether the reference's build could decide its time, and whether it must.
bool may_pair(const Reference& reference, const Policy& policy);
bool must_pair(const Reference& reference, const Policy& policy);
/// Stored times are tried first, and pairs follow if those do not decide.
bool may_go_on_in_pairs(const Reference& reference, const Policy& policy);

}  // namespace perfgate
