#pragma once

// How many processes a case gets, and at which of them a change in time can be confirmed.

#include <cstdint>

#include "model/evidence.h"

namespace perfgate {

/// Fewer processes confirm no change in time, so every case may have this many, however slow.
inline constexpr std::int64_t kFirstTest = 3;
/// Each test comes after twice as many as the one before.
inline constexpr std::int64_t kSecondTest = 2 * kFirstTest;
inline constexpr std::int64_t kThirdTest = 2 * kSecondTest;

/// A time that has changed by this factor is *gross*. No layout of code or memory does as much.
inline constexpr double kGrossChange = 1.5;

/// What is to be measured next. Each asks for more of the next process than the one before it.
enum class Need : std::uint8_t {
  kNothing,
  kPairs,      ///< Stored times have not decided, and the reference build might.
  kWholePass,  ///< To begin again: the first pass was cut short, and yet the case does not fail.
  kProcess,
  kWatchedProcess,
  kPlainProcess,  ///< A watched one, and a plain one after it.
};

bool is_test(std::int64_t processes);
/// The part of a metric's false alarms that its test at this many processes may spend. One that
/// comes early, because the time has run out, is the next.
double share_of_false_alarms(std::int64_t processes);

/// How a case stands while it is still open.
struct Standing {
  bool has_failed = false;
  bool is_suspect = false;  ///< Some time is estimated above its limit, and none has failed.
  bool has_open_clock = false;
  bool is_hopeless = false;  ///< The step has no one time, and had none before.
};
/// Whether the case gets no more processes than it has.
bool is_final_test(const Evidence& evidence, const Standing& standing);

}  // namespace perfgate
