// The start-up code of every library, and of the program, calls gprof's __gmon_start__ just before
// its initialisers run. This one notes the time.

#include "worker/load_hook.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <ctime>

#include "model/loaded_code.h"

namespace perfgate {
namespace {

struct LibraryStart {
  void* caller = nullptr;
  timespec time{};

  [[nodiscard]] std::int64_t ns() const { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }
};

// The loader calls the hook under its own lock.
constinit std::array<LibraryStart, 1024> library_starts{};
constinit std::size_t started_libraries = 0;

}  // namespace

std::int64_t libtorch_load_ns() {
  std::int64_t ns = 0;
  for (std::size_t next = 1; next < started_libraries; ++next) {
    const LibraryStart& start = library_starts.at(next - 1);
    if (Dl_info library{};
        dladdr(start.caller, &library) != 0 && is_part_of_libtorch(library.dli_fname)) {
      ns += library_starts.at(next).ns() - start.ns();
    }
  }
  return ns;
}

}  // namespace perfgate

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __gmon_start__() {
  using namespace perfgate;
  if (started_libraries < library_starts.size()) {
    LibraryStart& start = library_starts[started_libraries++];
    start.caller = __builtin_return_address(0);
    // A sanitizer stands in for clock_gettime, and is not ready yet.
    syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &start.time);
  }
}
