#pragma once

#include "model/trace.h"

namespace perfgate {

/// Gives an input of its own, with made-up contents, to each operand that must hold particular
/// values (see required_contents). Whatever computed that operand still runs, but on a scrubbed
/// trace's inputs and numbers it may give anything. Throws an Error if a call fits no operator.
Trace with_valid_operands(Trace trace);

}  // namespace perfgate
