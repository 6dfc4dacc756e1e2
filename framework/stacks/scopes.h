#pragma once

// Named parts of a thread's work, and an interpreter's functions, which show as frames in its
// stacks.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/stacks.h"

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
  std::array<std::uint16_t, 96> functions;  ///< An interpreter's, likewise. Deeper ones are lost.
  std::size_t depth;
};

struct NamedFrame {
  Frame frame;
  std::string line{};  ///< As "file:line", if it is known.
};
/// The same for the same frame. It is kMaxScopes once there are too many.
std::uintptr_t number_frame(const NamedFrame& named);
NamedFrame numbered_frame(std::uintptr_t number);

/// For an interpreter's function, by a number below kMaxScopes.
void enter_function(std::uintptr_t number);
void leave_function();

/// `place` is on the calling thread's stack, in the function that has the scope.
void enter_scope(const void* place, std::string_view name);
void leave_scope(const void* place);
/// The calling thread's. A signal's handler may call it.
OpenScopes list_open_scopes();

}  // namespace perfgate
