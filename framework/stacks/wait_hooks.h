#pragma once

// A signal's handler ends a sleep, a poll or a long write early, whatever its flags. So a test
// binary stands in for the C library's functions that wait, and holds the sampler's signal back
// until each has returned.

#include <csignal>
#include <cstdint>

namespace perfgate {

/// Profilers and programs have other uses for SIGPROF, and this one is ignored by default.
inline constexpr int kSampleSignal = SIGURG;

/// From now on, and on every thread. Until then the hooks only pass each call on.
void shield_waits();

struct EndedWait {
  std::uintptr_t function = 0;
  std::uintptr_t returns_to = 0;
};
/// For the handler: the wait that has held its signal back, if any.
EndedWait wait_just_ended();

}  // namespace perfgate
