#include "measure/process_tree.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "io/files.h"
#include "io/system.h"
#include "io/text.h"

namespace perfgate {
namespace {

rusage usage_of(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return usage;
}

/// The file reads "<id> (<name>) <state> <parent> ...". Zero for a process that has gone.
pid_t parent_of(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line, '\0');
  char state = 0;
  pid_t parent = 0;
  std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
  return parent;
}

std::vector<pid_t> list_ids(const char* folder) {
  std::vector<pid_t> ids;
  for (const std::string& name : list_folder(folder)) {
    if (const auto id = parse_number<pid_t>(name)) {
      ids.push_back(*id);
    }
  }
  return ids;
}

}  // namespace

std::vector<pid_t> list_other_threads() {
  struct stat tasks{};
  if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink == 3) {  // Two, and one a thread.
    return {};
  }
  std::vector<pid_t> threads = list_ids("/proc/self/task");
  std::erase(threads, gettid());
  return threads;
}

std::vector<pid_t> list_descendants() {
  if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) {
    return {};
  }
  std::map<pid_t, std::vector<pid_t>> children;
  for (const pid_t process : list_ids("/proc")) {
    children[parent_of(process)].push_back(process);
  }
  std::vector<pid_t> found = std::move(children[getpid()]);
  for (std::size_t index = 0; index < found.size(); ++index) {
    std::ranges::copy(std::exchange(children[found[index]], {}), std::back_inserter(found));
  }
  return found;
}

cpu_set_t cores_of(pid_t id) {
  cpu_set_t cores{};
  if (sched_getaffinity(id, sizeof cores, &cores) != 0) {
    sched_getaffinity(0, sizeof cores, &cores);
  }
  return cores;
}

std::int64_t process_ns() {
  const rusage children = usage_of(RUSAGE_CHILDREN);
  const auto ns = [](const timeval& time) {
    return (time.tv_sec * 1'000'000 + time.tv_usec) * 1000;
  };
  return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) + ns(children.ru_utime) + ns(children.ru_stime);
}

std::int64_t count_page_faults() {
  const rusage own = usage_of(RUSAGE_SELF);
  const rusage children = usage_of(RUSAGE_CHILDREN);
  return own.ru_minflt + own.ru_majflt + children.ru_minflt + children.ru_majflt;
}

std::int64_t count_sleeps() {
  return usage_of(RUSAGE_SELF).ru_nvcsw + usage_of(RUSAGE_CHILDREN).ru_nvcsw;
}

}  // namespace perfgate
