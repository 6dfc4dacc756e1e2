#pragma once

// The host's time. A thread that has used the card reads it from std::chrono::steady_clock too, so
// nothing that perfgate measures on the mock depends on this machine's speed. It passes only so:
//
//  - A call into the runtime costs a fixed time, and a wait lasts until the card is done.
//  - A sleep lasts as long as was asked.
//  - Where none of those came between two readings, the host is taken to have computed for one
//    millisecond. So a loop that spins on the clock ends, and host probes have a steady time.

#include <cstdint>

namespace mock_gpu {

std::int64_t now_ns();
/// By the machine's own clock, which started at the same reading.
std::int64_t real_ns();

/// For a call that only looks at the card or marks a stream.
void spend(std::int64_t nanoseconds);
/// For a launch or a wait. A time that has passed takes none.
void work_until(std::int64_t time_ns);

/// While on, time passes no faster than it really does. Kineto drops whatever seems to lie outside
/// the real time for which it traced.
void keep_to_real_time(bool on);

}  // namespace mock_gpu
