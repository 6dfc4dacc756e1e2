#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace perfgate {

std::int64_t physical_memory_bytes();

/// What this process could still take: the least of MemAvailable and the room under the limit of
/// its cgroup, version 1 or 2, and of each cgroup above it. `root` stands for "/".
std::int64_t available_memory_bytes(const std::filesystem::path& root = "/");

/// A line of this process's status, such as "VmRSS:". Zero if that cannot be read.
std::int64_t own_status_bytes(std::string_view key);
/// The writable memory that this process has mapped.
inline std::int64_t own_memory_bytes() { return own_status_bytes("VmData:"); }

/// For its lifetime, this process's allocations fail once it has grown by `more_bytes`. Too large a
/// tensor then throws, before the kernel kills something for it. Not for a process that uses CUDA,
/// whose driver maps far more than it touches.
class MemoryCap {
 public:
  explicit MemoryCap(std::int64_t more_bytes);
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap();

 private:
  rlimit before_{};
};

}  // namespace perfgate
