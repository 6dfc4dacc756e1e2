#pragma once

// The history of runs, in a git ref that no branch leads to.

#include <string>
#include <vector>

#include "model/history.h"
#include "report/runs.h"

namespace perfgate {

inline constexpr const char* kHistoryRef = "refs/perfgate/history";

/// Adding a run twice changes nothing. An empty `commit` stands for each run's own, which must then
/// be clean. Gives a line about each.
std::vector<std::string> add_to_history(const Runs& runs, const std::string& commit);

/// Takes in the runs that the remote has.
void fetch_history(const std::string& remote);
/// The same, and gives it those that it lacks, however many others do so at once.
void push_history(const std::string& remote);

/// Throws an Error if there is none.
History read_history();

}  // namespace perfgate
