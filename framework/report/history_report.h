#pragma once

#include <string>
#include <vector>

#include "model/history.h"

namespace perfgate {

std::string describe_history(const History& history, const std::vector<HistoryChange>& changes);
std::string history_to_json(const History& history, const std::vector<HistoryChange>& changes);
std::string history_to_html(const History& history, const std::vector<HistoryChange>& changes);

}  // namespace perfgate
