#pragma once

#include <string>

namespace mock_gpu {

/// How the card and its driver behave. The variable MOCK_GPU sets these by name, as in
/// MOCK_GPU="speed=0.9 refuses_cupti". A name without a value gets 1.
struct Behaviour {
  /// Of the card, over its rated speed.
  double speed = 1;
  /// The part of every 50 ms in which the card runs at 60% of that speed.
  double throttled_share = 0;
  /// What the driver takes from the heap at each launch, and frees at the next synchronisation.
  double launch_bytes = 0;
  /// The same, but it is never freed.
  double leaked_bytes = 0;
  /// What it maps at each of its first 300 launches. At every one, it also reserves as many
  /// addresses, and never gives those back.
  double mapped_bytes = 0;
  /// It has a thread of its own that spins.
  double spinning_thread = 0;
  /// How many times as long a launch takes once CUPTI has attached.
  double traced_launch_factor = 1;
  /// A process's k-th trace loses k times this many of its first kernels.
  double lost_kernels = 0;
  /// The trace of this number, in each process, comes back empty.
  double lost_trace = 0;
  double refuses_cupti = 0;
  double cupti_crashes = 0;
  /// Leaves the host its own clock, so that a command takes about as long as it would on a card.
  double real_clock = 0;
};

const Behaviour& behaviour();

/// Ends the process, with the reason on standard error.
[[noreturn]] void die(const std::string& reason);

}  // namespace mock_gpu
