#pragma once

#include <cstdint>
#include <string>

#include "measure/device.h"

namespace perfgate {

/// The device, the processor and the allocator.
Environment describe_host(const Device& device);
/// Such as "AMD EPYC, family 25, model 1, L2 512 KiB, L3 32 MiB": a VM may give a vague name alone.
std::string describe_cpu();
/// Of the first core's L2 or L3 cache, or 0 if that is unknown.
std::size_t cache_bytes(int level);

/// Stops glibc from returning memory to the kernel, whose page faults would swamp a step's time.
/// Unless that is left for later, it also shifts the heap by a random amount.
void apply_allocator_policy(bool shift_now = true);
/// Once for a process, so that no layout is favoured in all of them.
void shift_heap(std::uint64_t layout);
/// The policy, and whatever in the environment replaces or tunes an allocator.
std::string describe_allocator();

}  // namespace perfgate
