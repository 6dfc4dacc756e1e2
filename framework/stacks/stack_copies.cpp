#include "stacks/stack_copies.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace perfgate {
namespace {

/// A deeper stack loses its outer frames.
constexpr std::size_t kMostBytesOfAStack = 1 << 20;
constexpr std::size_t kMostBytesOfAll = 256 << 20;

void copy_registers(const mcontext_t& machine, StackCopy& copy) {
#ifdef __aarch64__
  std::ranges::copy(machine.regs, copy.registers.begin());
  copy.address = copy.registers.back() = machine.sp;
  copy.instruction = machine.pc;
#else
  constexpr std::array kInOrder{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  constexpr std::uintptr_t kRedZoneBytes = 128;
  std::ranges::transform(kInOrder, copy.registers.begin(),
                         [&](auto name) { return machine.gregs[name]; });
  copy.address = machine.gregs[REG_RSP] - kRedZoneBytes;
  copy.instruction = machine.gregs[REG_RIP];
#endif
}

}  // namespace

StackCopies::StackCopies() : file_(memfd_create("perfgate-stacks", MFD_CLOEXEC)) {
  if (!file_) {
    throw_errno("cannot make room for stacks");
  }
}

StackCopy StackCopies::add(const ucontext_t& interrupted, std::uintptr_t end) {
  StackCopy copy{};
  copy_registers(interrupted.uc_mcontext, copy);
  copy.scopes = list_open_scopes();
  const std::size_t wanted = std::min<std::size_t>(end - copy.address, kMostBytesOfAStack);
  copy.offset = bytes_.fetch_add(wanted);
  if (copy.offset < kMostBytesOfAll) {  // A sanitizer's pwrite() would refuse to read a stack.
    copy.bytes =
        std::max(syscall(SYS_pwrite64, file_.get(), copy.address, wanted, copy.offset), 0L);
  }
  return copy;
}

std::string StackCopies::contents_of(const StackCopy& copy) const {
  std::string contents(copy.bytes, '\0');
  if (pread(file_.get(), contents.data(), contents.size(), static_cast<off_t>(copy.offset)) < 0) {
    throw_errno("cannot read a stack");
  }
  return contents;
}

}  // namespace perfgate
