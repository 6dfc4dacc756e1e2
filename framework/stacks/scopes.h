#pragma once

// Named parts of a thread's work, which show as frames in its stacks.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace perfgate {

/// A scope's number is below this, and so is no address of code.
inline constexpr std::uintptr_t kMaxScopes = 4096;

struct OpenScopes {
  struct Scope {
    std::uintptr_t place;
    std::uintptr_t number;
  };
  std::array<Scope, 32> scopes;  ///< The outermost first.
  std::size_t count;
};

/// `place` is on the calling thread's stack, in the function that has the scope.
void enter_scope(const void* place, std::string_view name);
void leave_scope(const void* place);
/// The calling thread's. A signal's handler may call it.
OpenScopes list_open_scopes();
std::string scope_name(std::uintptr_t number);

}  // namespace perfgate
