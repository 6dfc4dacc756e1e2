#include "stacks/unwind.h"

#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <mutex>
#include <utility>
#include <vector>

namespace perfgate {
namespace {

struct OpenScope {
  std::uintptr_t place;
  std::uintptr_t number;
};
thread_local std::array<OpenScope, 32> open_scopes;
thread_local std::atomic<std::size_t> open_scope_count = 0;

std::mutex scope_names_mutex;
std::vector<std::string> scope_names;

struct Unwinding {
  Unwound* stack;
  std::uintptr_t base;
  std::size_t scopes = open_scope_count;
  bool is_whole = false;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  auto& [stack, base, scopes, is_whole] = *static_cast<Unwinding*>(data);
  int is_interrupted = 0;
  const std::uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
  if (stack->depth == 0 && is_interrupted == 0) {
    return _URC_NO_REASON;  // One of the handler's own.
  }
  // The frame that was added last ends here, so the scopes below are inside it.
  const std::uintptr_t bottom = _Unwind_GetCFA(context);
  const auto has_room = [&] { return stack->depth < stack->frames.size(); };
  for (; stack->depth > 0 && has_room() && scopes > 0 && open_scopes[scopes - 1].place < bottom;
       ++stack->depth) {
    stack->frames[stack->depth] =
        std::exchange(stack->frames[stack->depth - 1], open_scopes[--scopes].number);
  }
  if (bottom > base && stack->depth > 0) {
    --stack->depth;
    is_whole = true;
    return _URC_END_OF_STACK;
  }
  if (!has_room() || address <= kMaxScopes) {
    return _URC_END_OF_STACK;
  }
  stack->frames[stack->depth++] = address - (is_interrupted != 0 ? 0 : 1);
  return _URC_NO_REASON;
}

// LibTorch and MKL have instructions whose unwind tables are wrong, and lead to any address.
thread_local sigjmp_buf* volatile unwinding_from = nullptr;
constexpr std::array kFaults{SIGSEGV, SIGBUS};
std::array<struct sigaction, kFaults.size()> earlier_fault_actions;

void restore_fault_actions() {
  for (std::size_t index = 0; index < kFaults.size(); ++index) {
    sigaction(kFaults[index], &earlier_fault_actions[index], nullptr);
  }
}

void on_fault(int /*signal*/) {
  if (unwinding_from != nullptr) {
    siglongjmp(*unwinding_from, 1);
  }
  restore_fault_actions();  // It is the step's own, and comes again.
}

}  // namespace

ReadyToUnwind::ReadyToUnwind() {
  // The unwinder sets itself up in its first call.
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_NO_REASON; }, nullptr);
  struct sigaction recover{};
  recover.sa_handler = on_fault;
  recover.sa_flags = SA_NODEFER;
  for (std::size_t index = 0; index < kFaults.size(); ++index) {
    sigaction(kFaults[index], &recover, &earlier_fault_actions[index]);
  }
}

ReadyToUnwind::~ReadyToUnwind() { restore_fault_actions(); }

bool unwind_interrupted(std::uintptr_t base, Unwound& stack) {
  sigjmp_buf start;
  if (sigsetjmp(start, 0) != 0) {
    unwinding_from = nullptr;
    stack.depth = 0;
    return false;
  }
  unwinding_from = &start;
  stack.depth = 0;
  Unwinding unwinding{&stack, base};
  _Unwind_Backtrace(add_frame, &unwinding);
  unwinding_from = nullptr;
  return unwinding.is_whole;
}

void enter_scope(const void* place, std::string_view name) {
  constexpr std::size_t kMostNameBytes = 200;
  const std::scoped_lock lock(scope_names_mutex);
  name = name.substr(0, kMostNameBytes);
  const std::uintptr_t number = std::ranges::find(scope_names, name) - scope_names.begin();
  if (number < kMaxScopes && open_scope_count < open_scopes.size()) {
    if (number == scope_names.size()) {
      scope_names.emplace_back(name);
    }
    open_scopes[open_scope_count] = {reinterpret_cast<std::uintptr_t>(place), number};
    ++open_scope_count;
  }
}

void leave_scope(const void* place) {
  for (std::size_t index = 0; index < open_scope_count; ++index) {
    if (open_scopes[index].place == reinterpret_cast<std::uintptr_t>(place)) {
      open_scope_count = index;
    }
  }
}

std::string scope_name(std::uintptr_t number) {
  const std::scoped_lock lock(scope_names_mutex);
  return scope_names.at(number);
}

}  // namespace perfgate
