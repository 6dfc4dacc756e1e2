#pragma once

#include <string>
#include <vector>

#include "model/measurement.h"
#include "model/result.h"

namespace perfgate {

/// Starts the sentence that there is nothing to say of the work.
inline constexpr const char* kSameWork = "the work is the same";
/// Starts the sentence that the step's threads have come to crowd it.
inline constexpr const char* kCrowded =
    "the step waits for a core behind its own threads or children";

/// Rounded for storing, and without the smallest shares.
Profile average(const std::vector<Profile>& profiles);

/// The operators that a step runs more or less often than before, the heaviest change first.
std::vector<OperatorChange> diff_operators(const Trace& before, const Trace& now);

/// Sentences on what differs between a baseline and now: the work, the memory and the settings.
std::vector<std::string> explain_counts(const Counts& before, const Counts& now,
                                        bool memory_applies);

std::string explain_leak(const Metric& leak, const std::string& site);

std::vector<std::string> explain_settings(const GlobalSettings& before, const GlobalSettings& now);

/// Sentences on which operators took up a slowdown of `ratio`.
std::vector<std::string> explain_time(const Profile& before, const Profile& now, double ratio);

/// The typical part of a step's time for which its own threads or children have its core, in
/// whole percent.
double own_wait_share(const std::vector<Timings>& processes);
/// A sentence, if that share has grown by enough for most of a slowdown of `ratio`.
std::vector<std::string> explain_crowding(double before, double now, double ratio);

/// Sentences on which kernels took up a slowdown in `kernel_time`.
std::vector<std::string> explain_kernels(const Profile& before, const Profile& now,
                                         const Metric& kernel_time);

/// Says whether a change in the overhead came from the case or from its twin.
std::string explain_overhead(const Metric& overhead, const Metric& time);

}  // namespace perfgate
