#include "measure/mappings.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "measure/host_memory.h"

namespace perfgate {
namespace {

struct Mapping {
  std::uintptr_t start = 0;
  std::int64_t bytes = 0;
  std::string access{};  ///< Such as "r-xp".
  std::string path{};
  std::int64_t resident_bytes = 0;  ///< Only from smaps, which is slower to read.

  [[nodiscard]] bool is_code() const { return path.starts_with('/') && access[2] == 'x'; }
};

/// A mapping's first line is "<start>-<end> <access> <offset> <device> <inode> <path>", and those
/// after it start with a capital.
std::vector<Mapping> list_mappings(const char* file) {
  std::vector<Mapping> mappings;
  std::ifstream lines(file);
  std::istringstream words;
  for (std::string line; std::getline(lines, line);) {
    const bool is_detail = line[0] >= 'A' && line[0] <= 'Z';
    if (is_detail && !line.starts_with("Rss:")) {
      continue;
    }
    words.clear();
    words.str(line);
    std::string skipped;
    if (is_detail) {
      words >> skipped >> std::dec >> mappings.back().resident_bytes;
      mappings.back().resident_bytes *= 1024;
      continue;
    }
    Mapping& mapping = mappings.emplace_back();
    std::uintptr_t end = 0;
    (words >> std::hex >> mapping.start).ignore() >> end >> mapping.access;
    std::getline(words >> skipped >> skipped >> skipped >> std::ws, mapping.path);
    mapping.bytes = static_cast<std::int64_t>(end - mapping.start);
  }
  return mappings;
}

std::int64_t add_up(const char* file, const auto& bytes_of) {
  std::int64_t bytes = 0;
  for (const Mapping& mapping : list_mappings(file)) {
    bytes += bytes_of(mapping);
  }
  return bytes;
}

}  // namespace

std::int64_t mapped_bytes() {
  return add_up("/proc/self/maps", [](const Mapping& one) {
    constexpr std::uintptr_t kThreadHeapAlignment = 64 << 20;  // That of glibc.
    const bool is_heap =
        one.path == "[heap]" || (one.path.empty() && one.start % kThreadHeapAlignment == 0);
    return is_heap || one.access.starts_with("---") || one.path.starts_with("/dev/nvidia")
               ? 0
               : one.bytes;
  });
}

ResidentMeter::ResidentMeter(const LoadedCode& code) {
  for (const std::filesystem::path& root : code.runtime_roots()) {
    runtime_roots_.push_back(root / "");
  }
  const std::int64_t left_out = left_out_bytes();
  std::ofstream("/proc/self/clear_refs") << "5";
  start_bytes_ = std::max<std::int64_t>(own_status_bytes("VmRSS:") - left_out, 0);
}

std::int64_t ResidentMeter::peak_bytes() const {
  const std::int64_t peak = own_status_bytes("VmHWM:");
  return std::max<std::int64_t>(peak - left_out_bytes() - start_bytes_, 0);
}

std::int64_t ResidentMeter::left_out_bytes() const {
  return add_up("/proc/self/smaps", [&](const Mapping& one) {
    const bool is_runtime = one.path.find(".so") != std::string::npos &&
                            std::ranges::any_of(runtime_roots_, [&](const std::string& root) {
                              return one.path.starts_with(root);
                            });
    if (is_runtime) {
      return one.resident_bytes;
    }
    return one.is_code() ? one.resident_bytes - one.bytes : 0;
  });
}

}  // namespace perfgate
