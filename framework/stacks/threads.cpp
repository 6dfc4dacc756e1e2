#include "stacks/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "io/system.h"
#include "io/text.h"

namespace perfgate {

OtherThreads::OtherThreads()
    : tasks_(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

// Its clock is far cheaper to read than its state, and rules out a pool's idle threads.
bool OtherThreads::is_at_work(pid_t thread, const char* name) {
  const std::int64_t ns = 1 + read_clock_ns(clock_of_thread(thread));
  std::int64_t& asleep_at = asleep_at_ns_[thread % asleep_at_ns_.size()];
  if (asleep_at == ns) {
    return false;
  }
  std::array<char, 64> text{};
  std::memcpy(stpcpy(text.data(), name), "/stat", sizeof "/stat");
  // These go round the program's hooks.
  const Descriptor file(
      static_cast<int>(syscall(SYS_openat, tasks_.get(), text.data(), O_RDONLY | O_CLOEXEC)));
  const std::string_view status(
      text.data(), std::max(syscall(SYS_read, file.get(), text.data(), text.size()), 0L));
  const std::size_t name_end = status.rfind(')');
  const bool is_ready =
      name_end != std::string_view::npos && status.substr(name_end).starts_with(") R");
  asleep_at = is_ready ? 0 : ns;  // One that waits for a core is at work, though its clock stands.
  return is_ready;
}

// They are listed each time, since a step may start one for each call.
bool OtherThreads::signal_those_at_work(int signal) {
  bool any = false;
  alignas(dirent64) std::array<char, 2048> entries{};
  lseek(tasks_.get(), 0, SEEK_SET);
  while (true) {
    const ssize_t size = getdents64(tasks_.get(), entries.data(), entries.size());
    if (size <= 0) {
      return any;
    }
    for (ssize_t at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(&entries[at]);
      at += entry.d_reclen;
      const std::optional<pid_t> thread = parse_number<pid_t>(entry.d_name);
      if (thread && thread != gettid() && is_at_work(*thread, entry.d_name)) {
        any |= tgkill(getpid(), *thread, signal) == 0;
      }
    }
  }
}

// An interrupted call resumes at its instruction, or just after it.
bool is_in_system_call(const ucontext_t& context) {
#ifdef __aarch64__
  constexpr std::string_view kInstruction("\x01\x00\x00\xd4", 4);
  const std::uintptr_t address = context.uc_mcontext.pc;
#else
  constexpr std::string_view kInstruction = "\x0f\x05";
  const auto address = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
#endif
  const auto is_at = [&](std::uintptr_t start) {
    constexpr std::uintptr_t kPage = 4096;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the context gives addresses as numbers.
    const std::string_view code(reinterpret_cast<const char*>(start), kInstruction.size());
    return start / kPage == address / kPage &&
           (start + code.size() - 1) / kPage == address / kPage && code == kInstruction;
  };
  return is_at(address) || is_at(address - kInstruction.size());
}

}  // namespace perfgate
