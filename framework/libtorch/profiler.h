#pragma once

#include <functional>

#include "measure/clock.h"
#include "measure/device.h"
#include "model/measurement.h"

namespace perfgate {

/// Times the operators of a few steps one by one. It only explains a failure: watching costs time.
Profile profile_step(Device& device, Clock& clock, const std::function<void()>& step,
                     const std::function<void()>& before_each = {});

}  // namespace perfgate
