#pragma once

// Wording that the terminal's report shares with the other formats.

#include <span>
#include <string>

#include "model/result.h"

namespace perfgate {

/// "1.5 ms", or "at least 2 MiB".
std::string describe_value(const Metric& metric);
/// "1.2 ms -> 1.5 ms", or one value where there is no other. Empty for no metric.
std::string old_and_new(const Metric* metric);
/// "+25.0% [+20.0%, +30.0%]", or as much of that as there is.
std::string change_and_interval(const Metric* metric);

/// "1.2 M items/s, 3.4 GiB/s", or as much of that as the case declares.
std::string describe_throughput(const CaseResult& result);
bool any_has_throughput(std::span<const CaseResult> results);
/// The time to show in a table: the mean where only that has failed, and otherwise the typical.
const Metric* headline_time(const CaseResult& result);

/// The verdict, or "measured" for a benchmark that nothing gates.
std::string outcome_name(const CaseResult& result);
/// "3 cases: 1 regressed, 2 pass".
std::string describe_totals(std::span<const CaseResult> results);
const char* describe_exit_code(int code);

}  // namespace perfgate
