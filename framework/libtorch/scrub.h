#pragma once

// Takes out of a trace whatever may be the user's data, and leaves what decides its cost.

#include <set>

#include "model/trace.h"

namespace perfgate {

/// What a step took out of its tensors with item().
struct ReadValues {
  std::set<double> numbers;
  bool any_integer = false;
};

/// For a call that is not replayed: keeps only the kinds of its numbers and strings.
void blank_arguments(Call& call);

/// Replaces the numbers and free text of the replayed calls, and the wrapped numbers among the
/// inputs, with stand-ins. Rows are numbered afresh, and so are slices if an integer was read.
void scrub(Trace& trace, const ReadValues& read);

}  // namespace perfgate
