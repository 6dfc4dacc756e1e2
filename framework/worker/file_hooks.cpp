// The program's own open() and its kin, which tell the file log of every library's paths.

#include <alloca.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdarg>
#include <cstring>

#include "io/hook.h"
#include "worker/file_log.h"

namespace perfgate {
namespace {

using file_log::Use;

template <std::size_t Index, class Pointer = const char*>
Pointer pointer_in(const HookWords& words) {
  return reinterpret_cast<Pointer>(std::get<Index>(words));  // NOLINT(performance-no-int-to-ptr)
}

/// With the path at `Index`, and any descriptor of its folder before that.
template <std::size_t Index>
[[gnu::always_inline]] inline long call_with_path(HookedFunction next, HookWords words, Use use) {
  const int folder = Index == 0 ? AT_FDCWD : static_cast<int>(std::get<0>(words));
  std::get<Index>(words) =
      reinterpret_cast<long>(file_log::pass_path(folder, pointer_in<Index>(words), use));
  return std::apply(next, words);
}

template <std::size_t Index>
long open_by_flags(HookedFunction next, const HookWords& words) {
  const long access = std::get<Index + 1>(words) & O_ACCMODE;
  return access == O_WRONLY
             ? std::apply(next, words)
             : call_with_path<Index>(next, words, access == O_RDWR ? Use::kUpdate : Use::kRead);
}

long open_by_mode(HookedFunction next, const HookWords& words) {
  const char* const mode = pointer_in<1>(words);
  if (std::strchr(mode, '+') != nullptr) {
    return call_with_path<0>(next, words, Use::kUpdate);
  }
  return *mode == 'r' ? call_with_path<0>(next, words, Use::kRead) : std::apply(next, words);
}

/// A bare name is looked for by the RUNPATH of the caller, so the call must be passed on by a jump.
[[gnu::always_inline]] inline long open_library(HookedFunction next, const HookWords& words) {
  const char* const path = pointer_in<0>(words);
  return path != nullptr && std::strchr(path, '/') != nullptr
             ? call_with_path<0>(next, words, Use::kRead)
             : std::apply(next, words);
}

template <std::size_t Program, std::size_t Arguments>
long start_program(HookedFunction next, const HookWords& words) {
  file_log::note_command(pointer_in<Program>(words));
  for (const auto* word = pointer_in<Arguments, const char* const*>(words);
       word != nullptr && *word != nullptr; ++word) {
    file_log::note_command(*word);
  }
  return std::apply(next, words);
}

long start_shell(HookedFunction next, const HookWords& words) {
  file_log::note_command(pointer_in<0>(words));
  return std::apply(next, words);
}

/// Calls execv() or execvp() with the words that were given to execl() or execlp().
long start_with_list(HookedFunction start, const char* program, const char* first, va_list rest) {
  va_list counted;
  va_copy(counted, rest);
  std::size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) {
    ++count;
  }
  va_end(counted);
  auto* const words = static_cast<const char**>(alloca(count * sizeof first));
  for (std::size_t index = 0; index < count; ++index) {
    words[index] = index == 0 ? first : va_arg(rest, const char*);
  }
  return start(reinterpret_cast<long>(program), reinterpret_cast<long>(words), 0, 0, 0, 0);
}

}  // namespace
}  // namespace perfgate

using namespace perfgate;

PERFGATE_HOOK(open, open_by_flags<0>(next, words))
PERFGATE_HOOK(open64, open_by_flags<0>(next, words))
PERFGATE_HOOK(__open_2, open_by_flags<0>(next, words))
PERFGATE_HOOK(__open64_2, open_by_flags<0>(next, words))
PERFGATE_HOOK(openat, open_by_flags<1>(next, words))
PERFGATE_HOOK(openat64, open_by_flags<1>(next, words))
PERFGATE_HOOK(__openat_2, open_by_flags<1>(next, words))
PERFGATE_HOOK(__openat64_2, open_by_flags<1>(next, words))
PERFGATE_HOOK(fopen, open_by_mode(next, words))
PERFGATE_HOOK(fopen64, open_by_mode(next, words))
PERFGATE_HOOK(freopen, open_by_mode(next, words))
PERFGATE_HOOK(freopen64, open_by_mode(next, words))
PERFGATE_HOOK(dlopen, open_library(next, words))

PERFGATE_HOOK(access, call_with_path<0>(next, words, Use::kLookUp))
#if __GLIBC_PREREQ(2, 33)
PERFGATE_HOOK(stat, call_with_path<0>(next, words, Use::kLookUp))
PERFGATE_HOOK(stat64, call_with_path<0>(next, words, Use::kLookUp))
#endif
// What a library calls if it was built before glibc 2.33. Later ones hide these from dlsym().
PERFGATE_STAND_IN(__xstat, int /*version*/, const char* path, struct stat* status) {
  return fstatat(AT_FDCWD, file_log::pass_path(AT_FDCWD, path, Use::kLookUp), status, 0);
}
PERFGATE_STAND_IN(__xstat64, int version, const char* path, struct stat* status) {
  return hook___xstat(version, path, status);
}

PERFGATE_HOOK(execv, (start_program<0, 1>(next, words)))
PERFGATE_HOOK(execve, (start_program<0, 1>(next, words)))
PERFGATE_HOOK(execvp, (start_program<0, 1>(next, words)))
PERFGATE_HOOK(execvpe, (start_program<0, 1>(next, words)))
PERFGATE_HOOK(posix_spawn, (start_program<1, 4>(next, words)))
PERFGATE_HOOK(posix_spawnp, (start_program<1, 4>(next, words)))
PERFGATE_HOOK(system, start_shell(next, words))
PERFGATE_HOOK(popen, start_shell(next, words))

#define PERFGATE_LIST_HOOK(name, start)                                      \
  PERFGATE_STAND_IN(name, const char* program, const char* first, ...) {     \
    va_list rest;                                                            \
    va_start(rest, first);                                                   \
    const long result = start_with_list(hook_##start, program, first, rest); \
    va_end(rest);                                                            \
    return result;                                                           \
  }
PERFGATE_LIST_HOOK(execl, execv)
PERFGATE_LIST_HOOK(execlp, execvp)

void perfgate::file_log::link_hooks() {}
