#include "measure/crowd.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "io/files.h"
#include "io/system.h"
#include "io/text.h"
#include "measure/heap.h"
#include "measure/process_tree.h"

namespace perfgate {
namespace {

/// Listing the members may take one part in this many of the time.
constexpr std::int64_t kListingShare = 100;
/// Cores are lacking if the process needs this many times as long as its thread alone.
constexpr double kCrowdedFactor = 1.03;

bool is_within(const cpu_set_t& some, const cpu_set_t& all) {
  cpu_set_t both;
  CPU_AND(&both, &some, &all);
  return CPU_EQUAL(&both, &some);
}

std::int64_t wait_of_thread(pid_t thread) {
  std::array<char, 48> path{};
  fmt::format_to_n(path.data(), path.size() - 1, "/proc/self/task/{}/schedstat", thread);
  return read_wait_ns(Descriptor(open(path.data(), O_RDONLY | O_CLOEXEC)).get());
}

}  // namespace

std::int64_t read_wait_ns(int statistics) {
  // The file reads "<ns running> <ns waiting for a core> <time slices>".
  std::array<char, 80> text{};
  const ssize_t length = pread(statistics, text.data(), text.size(), 0);
  const char* const begin = text.data();
  const char* const end = begin + std::max<ssize_t>(length, 0);
  std::int64_t waited = 0;
  if (const char* const space = std::find(begin, end, ' '); space != end) {
    std::from_chars(space + 1, end, waited);
  }
  return waited;
}

std::int64_t time_on_cores(std::vector<std::int64_t> busy_ns, std::int64_t rest_ns, int cores) {
  std::ranges::sort(busy_ns);
  std::int64_t left_ns = std::reduce(busy_ns.begin(), busy_ns.end(), rest_ns);
  std::int64_t least_ns = left_ns;
  // The busiest threads get a core each, in turn, and what is left shares the other cores.
  for (; cores > 0; --cores) {
    least_ns = std::min(least_ns, left_ns / cores);
    if (!busy_ns.empty()) {
      left_ns -= busy_ns.back();
      busy_ns.pop_back();
    }
  }
  return left_ns > 0 ? least_ns : 0;
}

void Crowd::list_members() {
  const heap::Pause uncounted;
  const std::int64_t start = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  members_.clear();
  for (const pid_t thread : list_other_threads()) {
    members_.push_back({thread, clock_of_thread(thread), /*is_thread=*/true});
  }
  for (const pid_t process : list_descendants()) {
    if (clockid_t clock{}; clock_getcpuclockid(process, &clock) == 0) {
      members_.push_back({process, clock, /*is_thread=*/false});
    }
  }
  next_listing_ns_ = read_clock_ns(CLOCK_MONOTONIC) +
                     kListingShare * (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
}

bool Crowd::outnumbers_cores() {
  list_members();
  const cpu_set_t cores = cores_of(0);
  return std::ssize(members_) >= CPU_COUNT(&cores);
}

// The process's clock lags by up to a tick for each running thread whose own has not just been
// read. And reading this thread's can cost it its core, so that comes first here, and last below.
void Crowd::mark() {
  for (Member& member : members_) {
    member.marked_wait_ns = member.is_thread ? wait_of_thread(member.id) : 0;
  }
  marked_own_ns_ = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  for (Member& member : members_) {
    member.marked_ns = read_clock_ns(member.clock);
  }
  marked_all_ns_ = process_ns();
  marked_at_ns_ = read_clock_ns(CLOCK_MONOTONIC);
}

OwnWait Crowd::own_part_of(std::int64_t waited_ns) {
  const std::int64_t now_ns = read_clock_ns(CLOCK_MONOTONIC);
  const std::int64_t alone_ns = std::max<std::int64_t>(now_ns - marked_at_ns_ - waited_ns, 0);
  std::int64_t rest_ns = -marked_all_ns_;  // Of the threads and children that were not listed.
  std::int64_t helper_ns = 0;
  for (Member& member : members_) {
    member.busy_ns = std::max<std::int64_t>(read_clock_ns(member.clock) - member.marked_ns, 0);
    rest_ns -= member.is_thread ? member.busy_ns : 0;
    helper_ns = std::max(helper_ns, member.busy_ns);
  }
  rest_ns += process_ns();
  const std::int64_t own_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - marked_own_ns_;
  rest_ns = std::max<std::int64_t>(rest_ns - own_ns, 0);

  const heap::Pause uncounted;
  const std::int64_t needed_ns =
      members_.empty() && rest_ns == 0 ? 0 : time_needed(std::min(own_ns, alone_ns), rest_ns);
  const bool lacks_cores =
      static_cast<double>(needed_ns) > kCrowdedFactor * static_cast<double>(alone_ns);
  std::int64_t helper_wait_ns = 0;
  for (const Member& member : members_) {
    if (member.is_thread && member.busy_ns > 0 && !lacks_cores) {
      helper_wait_ns = std::max(helper_wait_ns, wait_of_thread(member.id) - member.marked_wait_ns);
    }
  }
  if (now_ns > next_listing_ns_) {
    list_members();
  }
  return {std::clamp<std::int64_t>(needed_ns - alone_ns, 0, waited_ns), lacks_cores, helper_ns,
          helper_wait_ns};
}

/// Any set of cores that has this thread's must run all that is confined to it.
std::int64_t Crowd::time_needed(std::int64_t own_ns, std::int64_t rest_ns) const {
  std::vector<std::pair<cpu_set_t, std::int64_t>> at_work{{cores_of(0), own_ns}};
  for (const Member& member : members_) {
    if (member.busy_ns > 0) {
      at_work.emplace_back(cores_of(member.id), member.busy_ns);
    }
  }
  std::int64_t needed_ns = 0;
  for (const auto& one : at_work) {
    cpu_set_t cores;
    CPU_OR(&cores, &one.first, &at_work.front().first);
    std::vector<std::int64_t> confined;
    for (const auto& [its_cores, busy_ns] : at_work) {
      if (is_within(its_cores, cores)) {
        confined.push_back(busy_ns);
      }
    }
    needed_ns = std::max(needed_ns, time_on_cores(confined, rest_ns, CPU_COUNT(&cores)));
  }
  return needed_ns;
}

}  // namespace perfgate
