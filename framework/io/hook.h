#pragma once

// Lets a program stand in for a function of the C library, so that every library's calls reach it.
// A source that does so is compiled with the options in framework/CMakeLists.txt.

#include <dlfcn.h>

#include <tuple>

namespace perfgate {

/// Up to six integers or pointers, which travel in the same registers whatever their types.
using HookWords = std::tuple<long, long, long, long, long, long>;
using HookedFunction = long (*)(long, long, long, long, long, long);

/// What a call would have reached without the hook. dlsym() is unsafe in a signal's handler and
/// after a fork, so each hook calls this before main(), if no library has called the hook sooner.
inline HookedFunction find_next(HookedFunction& found, const char* name) {
  return found != nullptr ? found
                          : found = reinterpret_cast<HookedFunction>(dlsym(RTLD_NEXT, name));
}

}  // namespace perfgate

/// Begins the definition of the function `name`, whatever a header has declared. It is weak, and so
/// gives way to the program's own, or to that of a sanitizer which is linked statically.
#define PERFGATE_STAND_IN(name, ...)                                                          \
  extern "C"                                                                                  \
      [[gnu::weak, gnu::visibility("default")]] long hook_##name(__VA_ARGS__) __asm__(#name); \
  long hook_##name(__VA_ARGS__)

/// Defines the function `name` to return `result`, which may use `next` and `words`.
#define PERFGATE_HOOK(name, result)                                                                \
  static constinit perfgate::HookedFunction next_##name = nullptr;                                 \
  [[gnu::constructor(101)]] static void find_##name() { perfgate::find_next(next_##name, #name); } \
  PERFGATE_STAND_IN(name, long first, long second, long third, long fourth, long fifth,            \
                    long sixth) {                                                                  \
    const perfgate::HookedFunction next = perfgate::find_next(next_##name, #name);                 \
    const perfgate::HookWords words{first, second, third, fourth, fifth, sixth};                   \
    return result;                                                                                 \
  }
