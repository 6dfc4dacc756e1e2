#include "stacks/scopes.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

namespace perfgate {
namespace {

thread_local decltype(OpenScopes::scopes) open_scopes;
thread_local std::atomic<std::size_t> open_scope_count = 0;
thread_local decltype(OpenScopes::functions) open_functions;
thread_local std::atomic<std::size_t> open_function_count = 0;

std::mutex numbered_frames_mutex;
/// The first is unused, so that no number is a null pointer.
std::vector<NamedFrame> numbered_frames(1);

}  // namespace

std::uintptr_t number_frame(const NamedFrame& named) {
  const std::scoped_lock lock(numbered_frames_mutex);
  const std::uintptr_t number =
      std::ranges::find(numbered_frames, named.frame, &NamedFrame::frame) - numbered_frames.begin();
  if (number < kMaxScopes && number == numbered_frames.size()) {
    numbered_frames.push_back(named);
  }
  return number;
}

NamedFrame numbered_frame(std::uintptr_t number) {
  const std::scoped_lock lock(numbered_frames_mutex);
  return numbered_frames.at(number);
}

void enter_function(std::uintptr_t number) {
  const std::size_t depth = open_function_count.load(std::memory_order_relaxed);
  if (depth < open_functions.size()) {
    open_functions[depth] = static_cast<std::uint16_t>(number);
  }
  open_function_count.store(depth + 1, std::memory_order_release);
}

void leave_function() {
  open_function_count.store(open_function_count.load(std::memory_order_relaxed) - 1,
                            std::memory_order_release);
}

void enter_scope(const void* place, std::string_view name) {
  constexpr std::size_t kMostNameBytes = 200;
  const std::uintptr_t number = number_frame(
      {{.name = std::string(name.substr(0, kMostNameBytes)), .kind = FrameKind::kScope}});
  if (number < kMaxScopes && open_scope_count < open_scopes.size()) {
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

OpenScopes list_open_scopes() {
  return {open_scopes, open_scope_count, open_functions,
          std::min(open_function_count.load(), open_functions.size())};
}

}  // namespace perfgate
