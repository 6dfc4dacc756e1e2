#pragma once

// What several processes have measured, taken together.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/evidence.h"

namespace perfgate {

/// Of those that were timed beside controls, or of all the pairs if none was.
std::vector<Timings> timings_of(Processes processes);
/// The rounds of each process that has any by this clock, with the series that all of those have.
std::vector<Rounds> rounds_by(const std::vector<Timings>& processes, Rounds Timings::* clock);
/// The typical time of a series in each process.
std::vector<double> process_times(const std::vector<Rounds>& processes, const char* series_name);
/// The typical time of each series over them all. It needs at least one.
std::map<std::string, double> typical_times(const std::vector<Rounds>& processes);
/// The same for the step, as the device's clock read it.
double typical_step_ns(const std::vector<Timings>& processes);

/// The most that any process saw, so that a count which varies does not fail later by chance.
Memory largest_memory(Processes processes);

/// These two are rounded for storing, and lack the smallest shares. The second is absent if no
/// process saw the kernels.
Profile average_profile(Processes processes);
std::optional<Profile> average_kernels(const std::vector<Timings>& processes);

/// The typical clock of the GPU. Absent on a CPU.
std::optional<double> typical_clock_mhz(const std::vector<Timings>& processes);
/// The typical part of a step's time for which its own threads or children have its core, in
/// whole percent.
double own_wait_share(const std::vector<Timings>& processes);

}  // namespace perfgate
