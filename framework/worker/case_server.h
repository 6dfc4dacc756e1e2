#pragma once

#include <perfgate/options.h>

#include "worker/plain_process.h"
#include "worker/source.h"

namespace perfgate {

/// What a worker's cases share.
struct Surroundings {
  Device* device;
  Source* source;
  const Finished* outcome;  ///< It follows what the step tells its test framework.
  const std::optional<PlainStart>* plain;
};

/// Measures a case as the orchestrator asks, until it says to proceed.
void serve_case(Channel& channel, const Surroundings& around, const Loop& loop,
                const Options& options);

/// Waits for the orchestrator's next message, and ends this process if it has gone.
Message receive_or_exit(Channel& channel);

}  // namespace perfgate
