#pragma once

// The words of every cause, note and control. No code reads them back.

#include <string>
#include <vector>

#include "model/remark.h"

namespace perfgate {

std::string describe(const Remark& remark);
std::vector<std::string> describe(const Remarks& remarks);

/// What a remark of the kind kAccepted or kAcceptedAsText says was accepted, and why.
std::string describe_acceptance(const Remark& remark);

}  // namespace perfgate
