#include "sources/gbench/coroutine.h"

#include <sys/mman.h>

#include "io/files.h"

namespace perfgate {
namespace {

constexpr std::size_t kCoroutineStackBytes = 8 << 20;

/// makecontext() cannot pass a pointer.
thread_local Coroutine* resumed_coroutine = nullptr;

}  // namespace

Coroutine::Coroutine(std::function<void()> body)
    : body_(std::move(body)),
      stack_(mmap(nullptr, kCoroutineStackBytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0)) {
  if (stack_ == MAP_FAILED || getcontext(&own_) != 0) {
    throw_errno("cannot make a stack");
  }
  own_.uc_stack.ss_sp = stack_;
  own_.uc_stack.ss_size = kCoroutineStackBytes;
  own_.uc_link = &caller_;
  void (*const start)() = [] {
    Coroutine& self = *resumed_coroutine;
    self.body_();
    self.has_ended_ = true;
  };
  makecontext(&own_, start, 0);
}

Coroutine::~Coroutine() { munmap(stack_, kCoroutineStackBytes); }

void Coroutine::resume() {
  resumed_coroutine = this;
  swapcontext(&caller_, &own_);
}

}  // namespace perfgate
