#pragma once

// The start of a plain worker, which measures what its program pays as the user has it.

#include <optional>

#include "measure/mappings.h"
#include "model/costs.h"

namespace perfgate {

/// Such a worker loads its libraries, and waits for a message before any of the program's own code
/// runs. So it can be started while another worker is, whatever the program's start takes hold of.
bool is_plain_process();
/// That wait. It comes before a program's initialisers, unless the program defines kWaitsItself.
void wait_if_plain();
[[gnu::weak]] extern const bool kWaitsItself;

/// What a plain worker has paid before its first test, and a meter for what follows.
struct PlainStart {
  /// As early as a test program can. `fixed_load_ns` is as a Source gives it.
  explicit PlainStart(std::int64_t fixed_load_ns);

  Footprint loaded;
  std::optional<ResidentMeter> resident;  ///< From just before the test.
};

}  // namespace perfgate
