#pragma once

#include <c10/core/Device.h>
#include <perfgate/options.h>

#include <cstdint>
#include <functional>

#include "gate/protocol.h"
#include "measure/device.h"
#include "sources/gtest/plain_process.h"

namespace perfgate {

/// In a worker: measures a case as the orchestrator asks, until it says to proceed. `outcome`
/// follows what the step tells GoogleTest.
void serve_case(Channel& channel, Device& device, c10::Device torch_device,
                const std::function<void(std::int64_t)>& loop, const Options& options,
                const Finished& outcome, const std::optional<PlainStart>& plain);

/// Waits for the orchestrator's next message, and ends this process if it has gone.
Message receive_or_exit(Channel& channel);

}  // namespace perfgate
