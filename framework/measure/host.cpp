#include "measure/host.h"

#include <malloc.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "io/system.h"
#include "io/text.h"

namespace perfgate {

Environment describe_host(const Device& device) {
  Environment environment;
  device.describe(environment);
  environment.cpu = describe_cpu();
  environment.allocator = describe_allocator();
  return environment;
}

std::size_t cache_bytes(int level) {
  // sysconf() would do, but its answer for one CPU differs between versions of glibc.
  std::ifstream size(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", level));
  std::size_t kibibytes = 0;
  size >> kibibytes;
  return kibibytes * 1024;
}

std::string describe_cpu() {
  std::map<std::string, std::string> facts;
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    if (const std::size_t colon = line.find(": "); colon != std::string::npos) {
      facts[line.substr(0, line.find_first_of("\t:"))] = line.substr(colon + 2);
    }
  }
  const auto either = [&](const char* x86_key, const char* arm_key) {
    return facts[facts.contains(x86_key) ? x86_key : arm_key];
  };
  const auto cache = [](int level) {
    return format_bytes(static_cast<double>(cache_bytes(level)));
  };
  return fmt::format(
      "{}, family {}, model {}, L2 {}, L3 {}", either("model name", "CPU implementer"),
      either("cpu family", "CPU architecture"), either("model", "CPU part"), cache(2), cache(3));
}

void apply_allocator_policy(bool shift_now) {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  if (shift_now) {
    shift_heap(std::random_device()());
  }
}

void shift_heap(std::uint64_t layout) {
  constexpr std::uint64_t kPageBytes = 4096;
  static const std::vector<char> kPadding(kPageBytes + layout % kPageBytes);
}

std::string describe_allocator() {
  std::string description = "pooled tensors; glibc with no mmap and no trim";
  const std::string preloaded = environment_variable("LD_PRELOAD");
  for (const std::string_view library : split(preloaded, ':')) {
    if (library.find("alloc") != std::string_view::npos) {
      description += ", " + std::filesystem::path(library).filename().string();
    }
  }
  for (const char* name : {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF",
                           "PYTORCH_NO_CUDA_MEMORY_CACHING", "THP_MEM_ALLOC_ENABLE"}) {
    if (const std::string value = environment_variable(name); !value.empty()) {
      description += fmt::format(", {}={}", name, value);
    }
  }
  return description;
}

}  // namespace perfgate
