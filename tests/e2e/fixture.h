#pragma once

// What the perf cases under test share.

#include <perfgate/options.h>

#include <cerrno>
#include <cstdlib>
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

}  // namespace perfgate::e2e
