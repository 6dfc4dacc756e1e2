#pragma once

#include <cstdint>

#include "card.h"

namespace mock_gpu {

struct Run {
  Work work;
  std::uint32_t stream = 0;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

/// Keeps it for CUPTI's client, if one is tracing.
void trace(const Run& run);
/// Whether CUPTI has attached to this process, which it never leaves.
bool has_traced();

}  // namespace mock_gpu
