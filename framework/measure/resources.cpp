#include "measure/resources.h"

#include <sys/resource.h>

#include <algorithm>

#include "io/files.h"
#include "measure/call_log.h"
#include "measure/mappings.h"
#include "measure/process_tree.h"

namespace perfgate {
namespace {

constexpr rlim_t kMostDescriptors = 4096;
constexpr std::int64_t kMostThreads = 256;
constexpr std::int64_t kMostMappedBytes = std::int64_t{1} << 30;
/// Linux allows a process 65,530 mappings, and each call may leave one.
constexpr std::size_t kMostGrowingCalls = 16'384;
/// Fewer are a few things that were made late, such as a pool's threads or a library.
constexpr int kLeastRises = 4;

/// The next reading may find half as many again.
std::int64_t descriptors_to_spare() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(std::min(limit.rlim_cur / 3, kMostDescriptors));
}

}  // namespace

Resources read_resources(bool with_mappings) {
  return {std::ssize(list_folder("/proc/self/fd")), std::ssize(list_other_threads()),
          with_mappings ? mapped_bytes() : 0};
}

ResourceWatch::ResourceWatch(std::function<Resources()> read)
    : read_(std::move(read)),
      most_growth_{descriptors_to_spare(), kMostThreads, kMostMappedBytes} {}

void ResourceWatch::note(std::size_t calls) {
  if (read_ && calls >= (readings_.empty() ? kWarmCalls : readings_.rbegin()->first * 3 / 2)) {
    read_at(calls);
  }
}

void ResourceWatch::read_at(std::size_t calls) {
  const Resources now = read_();
  const Resources last = readings_.empty() ? now : readings_.rbegin()->second;
  readings_[calls] = now;
  for (std::size_t kind = 0; kind < now.size(); ++kind) {
    const bool rose = now[kind] > last[kind];
    rises_[kind] = now[kind] < last[kind] ? 0 : rises_[kind] + (rose ? 1 : 0);
    const std::int64_t growth = now[kind] - readings_.begin()->second[kind];
    const bool has_many = calls > kMostGrowingCalls &&
                          growth > ResourceLeak::kPageBytes * std::int64_t{kMostGrowingCalls};
    is_full_ |= rose && rises_[kind] >= kLeastRises && (growth > most_growth_[kind] || has_many);
  }
}

bool ResourceWatch::goes_on(std::size_t start, std::size_t end) {
  if (readings_.empty() || start >= end) {
    return false;
  }
  read_at(end);
  const auto& [first_call, first] = *std::prev(readings_.upper_bound(start));
  const Resources& last = readings_.at(end);
  for (std::size_t kind = 0; kind < last.size(); ++kind) {
    const bool fell_back = std::any_of(
        readings_.upper_bound(start), readings_.end(),
        [&, level = first[kind]](const auto& reading) { return reading.second[kind] < level; });
    growing_[kind] = growing_[kind] && last[kind] > first[kind] && !fell_back;
    rates_[kind] = growing_[kind] ? static_cast<double>(last[kind] - first[kind]) /
                                        static_cast<double>(end - first_call)
                                  : 0;
  }
  return std::ranges::count(growing_, true) > 0;
}

ResourceLeak ResourceWatch::leak() const { return {rates_[0], rates_[1], rates_[2]}; }

}  // namespace perfgate
