#pragma once

#include <cstdint>
#include <string>

#include "sources/traces/plan.h"

namespace perfgate::replay {

struct Config {
  std::string text;
  std::int64_t cases = 0;
};

/// A config for `perfgate ops`, with a case for each distinct call that is not left out. A call
/// that a config cannot express gets its `problem` set.
Config make_config(Plan& plan);

/// Whether make_config() gave just this text. One that was edited since is somebody's work.
bool is_made_config(const std::string& text);

}  // namespace perfgate::replay
