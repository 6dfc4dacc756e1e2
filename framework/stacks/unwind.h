#pragma once

// Reads a thread's stack inside a signal's handler, with the compiler's own unwinder.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/stacks.h"

namespace perfgate {

inline constexpr std::uintptr_t kMaxScopes = 4096;

struct Unwound {
  /// The innermost first: addresses in code, and the numbers of scopes, which are below kMaxScopes.
  std::array<std::uintptr_t, Stacks::kMaxDepth> frames;
  std::size_t depth;
};

/// While one lives, unwinding neither allocates nor crashes.
class ReadyToUnwind {
 public:
  ReadyToUnwind();
  ReadyToUnwind(const ReadyToUnwind&) = delete;
  ReadyToUnwind& operator=(const ReadyToUnwind&) = delete;
  ~ReadyToUnwind();
};

/// The frames that the signal interrupted, up to the one that has the address `base`. False if they
/// end before it, as those of generated code do.
bool unwind_interrupted(std::uintptr_t base, Unwound& stack);

/// A named part of the calling thread's work. `place` is on its stack, in the function that has it.
void enter_scope(const void* place, std::string_view name);
void leave_scope(const void* place);
std::string scope_name(std::uintptr_t number);

}  // namespace perfgate
