#pragma once

// What the perf cases under test share.

#include <perfgate/options.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <string>

namespace perfgate::e2e {

/// Stands in for an edit to the code: true if E2E_CHANGES or the program's name has the word.
inline bool changed(const std::string& word) {
  const char* const changes = std::getenv("E2E_CHANGES");
  const std::string words =
      std::string(program_invocation_short_name) + " " + (changes == nullptr ? "" : changes);
  return words.find(word) != std::string::npos;
}

/// For a case whose time is beside the point: three processes record it, and no noise fails it.
inline Options untimed(std::string label = "") {
  return {.label = std::move(label), .threshold_percent = 100000, .budget_seconds = 0.001};
}

/// A chain of divisions, about 0.2 ms a unit. A neighbour hardly slows it, and unlike a spin on the
/// clock it follows the machine's speed as the probes do.
inline double compute(int units) {
  double value = 1;
  for (int link = 0; link < units * 10000; ++link) {
    value = 3 / (1 + 3 / (1 + 3 / (1 + 3 / (1 + value))));
  }
  return value;
}

inline std::int64_t processor_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

inline void work_for(std::int64_t ns) {
  for (const std::int64_t end = processor_ns() + ns; processor_ns() < end;) {
  }
}

inline constexpr std::size_t kPage = 4096;

inline void touch_pages(void* block, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += kPage) {
    static_cast<volatile char*>(block)[at] = 1;
  }
}

inline Options with_threshold(double percent) {
  return {.threshold_percent = percent, .budget_seconds = 0.001};
}

}  // namespace perfgate::e2e
