#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "libtorch/replayer.h"
#include "measure/clock.h"
#include "measure/device.h"
#include "sources/traces/plan.h"

namespace perfgate::replay {

inline constexpr std::int64_t kNoStep = -1;

struct PassCounts {
  std::int64_t warmup = 1;
  std::int64_t iterations = 10;
};

/// Told of each step before it runs, and of kNoStep after each pass, with the passes that are done.
using OnStep = std::function<void(std::int64_t step, std::int64_t passes)>;

/// Gives, for each of the trace's calls, the nanoseconds that its steps take together in a typical
/// pass. A step that throws gets its `problem` set, and made-up results; the passes then start
/// again without it.
std::vector<double> time_calls(Plan& plan, StepReplayer& replayer, Device& device, Clock& clock,
                               const PassCounts& passes, const OnStep& on_step);

}  // namespace perfgate::replay
