#pragma once

// No unwinder is safe in a signal's handler, since each takes the loader's lock. So the handler
// only copies the registers and the stack that it interrupted, and they are unwound afterwards.

#include <ucontext.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "io/files.h"
#include "stacks/scopes.h"

namespace perfgate {

struct StackCopy {
#ifdef __aarch64__
  static constexpr std::size_t kRegisters = 32;
#else
  static constexpr std::size_t kRegisters = 17;
#endif
  std::array<std::uint64_t, kRegisters> registers;  ///< By their numbers in DWARF.
  std::uintptr_t instruction;
  std::uintptr_t address;  ///< Of the first byte that was copied.
  std::size_t offset;      ///< Among the StackCopies.
  std::size_t bytes;
  OpenScopes scopes;
};

/// They are in a file in memory, since writing to that stops harmlessly where a stack ends.
class StackCopies {
 public:
  StackCopies();

  /// For a handler on any thread. It copies nothing from `end` on, unless the stack is above that.
  StackCopy add(const ucontext_t& interrupted, std::uintptr_t end);
  [[nodiscard]] std::string contents_of(const StackCopy& copy) const;
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void clear() { bytes_ = 0; }

 private:
  Descriptor file_;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace perfgate
