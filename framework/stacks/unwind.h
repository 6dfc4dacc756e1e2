#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "stacks/stack_copies.h"
#include "stacks/symbols.h"

namespace perfgate {

struct Unwound {
  /// The innermost first: addresses in code and the numbers of scopes, and then those of an
  /// interpreter's functions.
  std::vector<std::uintptr_t> frames{};
  bool is_whole = false;
};

/// Finds the frames in copies of this process's stacks, by the code that is loaded now.
class Unwinder {
 public:
  Unwinder();
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder() = default;

  /// Gives the frames inside the function that returns to `outermost`. They are not whole if they
  /// end before that: generated code has no unwind tables, and some of LibTorch's and MKL's are
  /// wrong.
  Unwound unwind(const StackCopy& copy, std::string_view contents, std::uintptr_t outermost);

 private:
  /// False once the walk is over.
  bool add_frame(std::uintptr_t address);
  bool has_table(std::uintptr_t address);

  /// What libdw's callbacks work on.
  struct Walk {
    const StackCopy* copy = nullptr;
    std::string_view contents{};
    std::uintptr_t outermost = 0;
    std::uintptr_t highest_read = 0;
    std::size_t scopes_left = 0;
    Unwound found{};
  };

  ProcessFiles files_;
  std::unordered_map<std::uintptr_t, bool> has_table_;
  Walk walk_;
};

}  // namespace perfgate
