#pragma once

#include <c10/core/Device.h>

#include "measure/environment.h"
#include "measure/sampler.h"
#include "trace/trace.h"

namespace perfgate {

/// A subject that runs a valid trace under the given settings, with outputs wired to later inputs
/// and freed where the step freed them. It is rehearsed once; this throws if that fails.
Subject make_replay(const Trace& trace, const GlobalSettings& settings, c10::Device device);

}  // namespace perfgate
