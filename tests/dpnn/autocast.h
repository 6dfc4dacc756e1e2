#pragma once

#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>

/// The layer's output with autocast on for the input's device.
at::Tensor under_autocast(auto& layer, const at::Tensor& input) {
  const at::DeviceType device = input.device().type();
  at::autocast::set_autocast_enabled(device, true);
  const auto restore = c10::make_scope_exit([device] {
    at::autocast::set_autocast_enabled(device, false);
    at::autocast::clear_cache();
  });
  return layer(input);
}
