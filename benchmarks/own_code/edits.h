#pragma once

// How one build differs from the next.

#include <algorithm>
#include <chrono>
#include <cstdlib>

#if __has_include("variant.h")
#include "variant.h"
#else
constexpr int kSlowdownPercent = 0;
constexpr unsigned kLayout = 0;
constexpr bool kHasFaults = false;
constexpr int kLoadPercent = 0;
#endif

namespace own_code {

/// Code that never runs, of up to 4 KiB. It moves the functions that follow it.
template <unsigned Place>
[[gnu::always_inline]] inline void unrelated_code() {
  constexpr unsigned kBytes = ((kLayout + 1) * (Place + 1) * 2654435761U) >> 20U;
  asm volatile(".skip %c0, 0x90" : : "i"(kBytes));
}

/// Lengthens its scope by the build's slowdown, and by the percentage in OWN_CODE_SLOWDOWN, which
/// slows any build. An unchanged one reads the clock as well.
class Slowed {
 public:
  Slowed() = default;
  Slowed(const Slowed&) = delete;
  Slowed& operator=(const Slowed&) = delete;
  [[gnu::noinline]] ~Slowed() {
    static const char* const kText = std::getenv("OWN_CODE_SLOWDOWN");
    static const long kShared = kText == nullptr ? 0 : std::strtol(kText, nullptr, 10);
    static thread_local Clock::duration debt{};
    const Clock::time_point end = Clock::now();
    debt += (end - start_) * (kSlowdownPercent + kShared) / 100;
    Clock::time_point now = end;
    while (now - end < debt) {
      now = Clock::now();
    }
    // What a spin overshoots is credited to the next, but not what pre-emption took.
    debt = std::max<Clock::duration>(debt - (now - end), -std::chrono::nanoseconds(100));
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace own_code
