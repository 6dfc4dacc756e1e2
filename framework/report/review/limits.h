#pragma once

#include <string>
#include <vector>

#include "model/policy.h"
#include "model/result.h"

namespace perfgate {

/// The limits under which a case was judged. Those that it does not show are taken from `unknown`.
Policy judged_policy(const CaseResult& result, const Policy& unknown);

/// One phrase for each limit that lets more through `now`, such as "threshold 5% -> 20%". Stored
/// reasons name a change by its phrase, so these are part of that format, and are never reworded.
std::vector<std::string> loosened(const Policy& before, const Policy& now);

void note_loosened(const Policy& before, const Policy& now, CaseResult& result);

}  // namespace perfgate
