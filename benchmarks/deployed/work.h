#pragma once

#include <cstdint>
#include <thread>
#include <vector>

namespace deployed {

/// Takes a time in proportion to `rounds`: about 5 us for each.
std::uint64_t scramble(std::int64_t rounds);

/// Threads that spin until they are destroyed.
std::vector<std::jthread> start_pollers(int count);
/// Whether this build has gained pollers.
bool is_crowded();

}  // namespace deployed
