#include "work.h"

#if __has_include("variant.h")
#include "variant.h"
#else
constexpr bool kCrowded = false;
#endif

namespace deployed {

std::uint64_t scramble(std::int64_t rounds) {
  std::uint64_t state = 1;
  for (std::int64_t step = 0; step < rounds * 4000; ++step) {
    state = (state ^ (state >> 29U)) * 0xbf58476d1ce4e5b9U;
  }
  return state;
}

std::vector<std::jthread> start_pollers(int count) {
  std::vector<std::jthread> pollers(count);
  for (std::jthread& poller : pollers) {
    poller = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  return pollers;
}

bool is_crowded() { return kCrowded; }

}  // namespace deployed
