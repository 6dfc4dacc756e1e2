#pragma once

#include <string>
#include <vector>

#include "model/history.h"

namespace perfgate {

/// The newest first. `program` is how their commands spell perfgate.
std::vector<HistoryChange> find_changes(const History& history, const std::string& program);

}  // namespace perfgate
