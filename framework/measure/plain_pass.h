#pragma once

// Runs a step as its program would, and reads what the kernel has counted.

#include <cstdint>
#include <functional>

#include "measure/clock.h"
#include "measure/device.h"
#include "model/costs.h"

namespace perfgate {

struct PlainPlan {
  /// As many as the reference has made, since memory may grow with each. With 0, as many as take a
  /// moment.
  std::int64_t calls = 0;
  /// Whether to wait for a moment at which each thread has a core, which only a cause needs.
  bool is_patient = false;

  static void fields(auto& self, auto& field) {
    field("calls", self.calls);
    field("is_patient", self.is_patient);
  }
};

struct PlainStep {
  Loop loop{};
  std::function<void()> before_each{};
  std::function<std::int64_t()> resident_bytes{};
};

/// From the step's first call on. `loaded` has the costs of loading, and it adds the others.
Footprint run_plain(Device& device, Clock& clock, const PlainStep& step, const PlainPlan& plan,
                    const Footprint& loaded = {});

}  // namespace perfgate
