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
  [[nodiscard]] bool is_reserved() const { return access.starts_with("---"); }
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

/// glibc reserves an aligned block for a thread's heap, and opens the start of it to use. Any other
/// mapping may start at such an address by chance.
bool is_thread_heap(const Mapping& one, const Mapping& next) {
  constexpr std::int64_t kBlockBytes = 64 << 20;
  const bool has_reserve = next.is_reserved() && next.start == one.start + one.bytes &&
                           one.bytes % kBlockBytes + next.bytes >= kBlockBytes;
  return one.path.empty() && one.access == "rw-p" && one.start % kBlockBytes == 0 &&
         (has_reserve || one.bytes % kBlockBytes == 0);
}

}  // namespace

std::int64_t mapped_bytes() {
  std::vector<Mapping> mappings = list_mappings("/proc/self/maps");
  mappings.emplace_back();  // So that each has a next one.
  std::int64_t bytes = 0;
  for (std::size_t index = 0; index + 1 < mappings.size(); ++index) {
    const Mapping& one = mappings[index];
    const bool is_heap = one.path == "[heap]" || is_thread_heap(one, mappings[index + 1]);
    bytes += is_heap || one.is_reserved() || one.path.starts_with("/dev/nvidia") ? 0 : one.bytes;
  }
  return bytes;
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
  std::int64_t bytes = 0;
  for (const Mapping& one : list_mappings("/proc/self/smaps")) {
    const bool is_runtime = one.path.find(".so") != std::string::npos &&
                            std::ranges::any_of(runtime_roots_, [&](const std::string& root) {
                              return one.path.starts_with(root);
                            });
    if (is_runtime || one.is_code()) {
      bytes += one.resident_bytes - (is_runtime ? 0 : one.bytes);
    }
  }
  return bytes;
}

}  // namespace perfgate
