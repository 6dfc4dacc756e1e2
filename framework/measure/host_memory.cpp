#include "measure/host_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <sstream>

#include "io/text.h"

namespace perfgate {
namespace {

namespace fs = std::filesystem;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

struct CgroupFiles {
  /// How /proc/self/cgroup names the hierarchy.
  std::string_view controllers;
  const char* mount;
  const char* limit;
  const char* usage;
  /// What the keys in memory.stat start with.
  const char* prefix;
};

constexpr CgroupFiles kVersion1{"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                "memory.usage_in_bytes", "total_"};
constexpr CgroupFiles kVersion2{"", "sys/fs/cgroup", "memory.max", "memory.current", ""};

/// The number that follows `key` at the start of a line.
std::optional<double> read_number(const fs::path& file, std::string_view key = "") {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::int64_t number = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> number) {
      return static_cast<double>(number);
    }
  }
  return std::nullopt;
}

/// A container sees its own cgroup at the top, whatever path it is told, so any level may be
/// absent.
double room_in_cgroups(const fs::path& root, const CgroupFiles& files, fs::path group) {
  double room = kUnlimited;
  while (true) {
    const fs::path folder = root / files.mount / group;
    double used = read_number(folder / files.usage).value_or(0);
    for (const char* cache : {"active_file", "inactive_file"}) {  // The kernel can reclaim these.
      used -=
          read_number(folder / "memory.stat", fmt::format("{}{}", files.prefix, cache)).value_or(0);
    }
    room = std::min(room, read_number(folder / files.limit).value_or(kUnlimited) - used);
    if (group.empty()) {
      return room;
    }
    group = group.parent_path();
  }
}

}  // namespace

std::int64_t physical_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

std::int64_t available_memory_bytes(const fs::path& root) {
  const auto kibibytes = read_number(root / "proc/meminfo", "MemAvailable:");
  double room = kibibytes ? *kibibytes * 1024 : static_cast<double>(physical_memory_bytes());
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {
    for (const CgroupFiles& files : {kVersion1, kVersion2}) {
      const std::string marker = fmt::format(":{}:", files.controllers);
      if (const auto at = line.find(':');
          at != std::string::npos && line.substr(at).starts_with(marker)) {
        const fs::path group = line.substr(at + marker.size());
        room = std::min(room, room_in_cgroups(root, files, group.relative_path()));
      }
    }
  }
  return static_cast<std::int64_t>(std::max(room, 0.0));
}

std::int64_t own_status_bytes(std::string_view key) {
  return static_cast<std::int64_t>(read_number("/proc/self/status", key).value_or(0) * 1024);
}

MemoryCap::MemoryCap(std::int64_t more_bytes) {
  getrlimit(RLIMIT_DATA, &before_);
  if (const std::int64_t used = own_memory_bytes(); used > 0) {
    const rlimit cap{std::min<rlim_t>(before_.rlim_cur, used + more_bytes), before_.rlim_max};
    setrlimit(RLIMIT_DATA, &cap);
  }
}

MemoryCap::~MemoryCap() { setrlimit(RLIMIT_DATA, &before_); }

}  // namespace perfgate
