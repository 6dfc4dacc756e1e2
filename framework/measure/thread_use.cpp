#include "measure/thread_use.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "io/system.h"
#include "io/text.h"
#include "measure/process_tree.h"

namespace perfgate {
namespace {

/// A thread works if it is busy for this part of the time.
constexpr double kWorkingShare = 0.1;
/// Starting a thread takes longer. Less than this in a stretch is the time between two readings.
constexpr std::int64_t kLeastUnlistedNs = 10'000;

struct ThreadStatus {
  std::string name{};
  bool is_awake = false;
  std::int64_t sleeps = -1;  ///< For one that has ended.
};

ThreadStatus read_status(pid_t thread) {
  ThreadStatus status;
  std::ifstream lines(fmt::format("/proc/self/task/{}/status", thread));
  for (std::string line; std::getline(lines, line);) {
    const std::string_view value = std::string_view(line).substr(line.find('\t') + 1);
    if (line.starts_with("Name:")) {
      status.name = value;
    } else if (line.starts_with("State:")) {
      status.is_awake = value.starts_with('R');
    } else if (line.starts_with("voluntary_ctxt_switches:")) {
      status.sleeps = parse_number<std::int64_t>(value).value_or(-1);
    }
  }
  return status;
}

bool is_autograds(const std::string& name) { return name.starts_with("pt_autograd"); }

bool serves_gpu(const std::string& name) {
  return name.starts_with("cuda") || name.starts_with("CUPTI") || is_autograds(name);
}

}  // namespace

void let_autograd_finish() {
  const auto is_at_work = [](pid_t thread) {
    const ThreadStatus status = read_status(thread);
    return status.is_awake && is_autograds(status.name);
  };
  // Another of the test's threads may keep it busy for good.
  for (int ms = 0; ms < 2000 && std::ranges::any_of(list_other_threads(), is_at_work); ++ms) {
    poll(nullptr, 0, 1);
  }
}

ThreadMeter::ThreadMeter(bool on_gpu) : on_gpu_(on_gpu) {
  for (const pid_t thread : list_other_threads()) {
    const bool is_of_gpu = on_gpu && serves_gpu(read_status(thread).name);
    members_.push_back({thread, clock_of_thread(thread), is_of_gpu ? Role::kOfGpu : Role::kThread});
  }
  for (const pid_t process : list_descendants()) {
    if (clockid_t clock{}; clock_getcpuclockid(process, &clock) == 0) {
      members_.push_back({process, clock, Role::kChild, /*never_slept=*/false});
    }
  }
  members_.push_back({gettid(), CLOCK_THREAD_CPUTIME_ID, Role::kOwn});
  for (const Member& member : members_) {
    const cpu_set_t its = cores_of(member.id);
    CPU_OR(&cores_, &cores_, &its);
  }
}

// The process's clock lags for each running thread whose own has not just been read.
void ThreadMeter::read_clocks(int sign) {
  for (Member& member : members_) {
    const std::int64_t ns = sign * read_clock_ns(member.clock);
    member.busy_ns += ns;
    unlisted_ns_ -= member.role == Role::kChild ? 0 : ns;
  }
  unlisted_ns_ += sign * process_ns();
}

void ThreadMeter::start() {
  for (Member& member : members_) {
    if (member.never_slept) {
      const ThreadStatus status = read_status(member.id);
      member.never_slept = status.is_awake;
      member.sleeps = status.sleeps;
    }
  }
  read_clocks(-1);
}

void ThreadMeter::stop(double ns) {
  read_clocks(1);
  for (Member& member : members_) {
    member.never_slept = member.never_slept && read_status(member.id).sleeps == member.sleeps;
  }
  ns_ += ns;
  ++stretches_;
}

ThreadUse ThreadMeter::use() const {
  ThreadUse use;
  std::int64_t unlisted_ns = unlisted_ns_;
  const auto add = [&](double& part, double cores) {
    part += cores;
    use.working_threads += std::ceil(std::max(cores - kWorkingShare, 0.0));
  };
  for (const Member& member : members_) {
    // The clock of one that has ended reads zero. What it did since the start is then unlisted.
    const double share = static_cast<double>(std::max<std::int64_t>(member.busy_ns, 0)) / ns_;
    unlisted_ns += member.role == Role::kChild ? 0 : std::min<std::int64_t>(member.busy_ns, 0);
    const double of_thread = member.never_slept ? 1 : std::min(share, 1.0);
    if (member.role == Role::kOwn) {
      add(use.own_cores, on_gpu_ ? 1 : of_thread);
    } else if (member.role != Role::kOfGpu) {
      add(use.other_cores, member.role == Role::kChild ? share : of_thread);
    }
  }
  if (unlisted_ns > stretches_ * kLeastUnlistedNs) {
    add(use.other_cores, static_cast<double>(unlisted_ns) / ns_);
  }
  use.other_cores = std::min(use.other_cores, CPU_COUNT(&cores_) - use.own_cores);
  return use;
}

}  // namespace perfgate
