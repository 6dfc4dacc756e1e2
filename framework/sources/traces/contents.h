#pragma once

// What to put in the integer tensors of an execution trace.

#include <cstddef>

#include "libtorch/contents.h"
#include "sources/traces/binding.h"

namespace perfgate::replay {

/// Integers that suit the call, for tensor number `item` of an argument: indices over all that they
/// index, ascending offsets, the lengths of a packed batch, or else zeros.
Input integer_contents(const BoundNode& call, std::size_t argument, std::size_t item);

/// Narrows `contents` to what suits a second use as well.
void narrow_contents(Input& contents, const Input& other_use);

}  // namespace perfgate::replay
