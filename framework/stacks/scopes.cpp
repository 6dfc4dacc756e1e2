#include "stacks/scopes.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

namespace perfgate {
namespace {

thread_local decltype(OpenScopes::scopes) open_scopes;
thread_local std::atomic<std::size_t> open_scope_count = 0;

std::mutex scope_names_mutex;
std::vector<std::string> scope_names;

}  // namespace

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

OpenScopes list_open_scopes() { return {open_scopes, open_scope_count}; }

std::string scope_name(std::uintptr_t number) {
  const std::scoped_lock lock(scope_names_mutex);
  return scope_names.at(number);
}

}  // namespace perfgate
