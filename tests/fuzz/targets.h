#pragma once

// The readers of untrusted files, for libFuzzer and for the seeded tests alike.

#include <stdexcept>
#include <string>
#include <vector>

namespace perfgate::fuzz {

struct Target {
  /// Valid files.
  std::vector<std::string> seeds;
  /// Reads a file's bytes, and uses what they hold as the product would. False if they are refused
  /// with an Error. Any exception is a fault.
  bool (*accepts)(const std::string& bytes);
};

Target baseline_target();
Target config_target();
Target evidence_target();
Target trace_target();

inline void require(bool holds, const char* what) {
  if (!holds) {
    throw std::logic_error(what);
  }
}

}  // namespace perfgate::fuzz
