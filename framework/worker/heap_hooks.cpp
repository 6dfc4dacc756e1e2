// The program's own malloc and its kin, which every library's calls reach. Each passes the call on
// to the allocator that it would have reached otherwise. They are weak, and so give way to one that
// is linked statically.

#include "worker/heap_hooks.h"

#include <dlfcn.h>
#include <malloc.h>

#include <cstdlib>

#include "measure/heap.h"

namespace perfgate {
namespace {

/// The next definition of a hook. It starts as a function that looks it up, so that later calls
/// cost one jump.
template <auto& Hook, class Signature>
struct Next;

template <auto& Hook, class Result, class... Arguments>
struct Next<Hook, Result(Arguments...)> {
  using Function = Result (*)(Arguments...);

  static Result look_up(Arguments... arguments) {
    // An older glibc's dlsym allocates, and copes with getting nothing.
    if (looking_up) {
      return Result();
    }
    looking_up = true;
    function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, Hook));
    looking_up = false;
    return function(arguments...);
  }

  static constinit inline thread_local bool looking_up = false;
  static constinit inline Function function = look_up;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): a template takes these, and no literal.
constexpr char kMalloc[] = "malloc";
constexpr char kCalloc[] = "calloc";
constexpr char kRealloc[] = "realloc";
constexpr char kMemalign[] = "memalign";
constexpr char kAlignedAlloc[] = "aligned_alloc";
constexpr char kPosixMemalign[] = "posix_memalign";
constexpr char kFree[] = "free";
// NOLINTEND(modernize-avoid-c-arrays)

[[gnu::always_inline]] inline bool is_counting() {
  return heap::counting.load(std::memory_order_relaxed);
}

[[gnu::always_inline]] inline void* counted(void* block) {
  if (block != nullptr) {
    heap::on_allocate(block, malloc_usable_size(block), __builtin_return_address(0));
  }
  return block;
}

template <auto& Hook, class... Arguments>
[[gnu::always_inline]] inline void* allocate(Arguments... arguments) {
  const auto next = Next<Hook, void*(Arguments...)>::function;
  if (is_counting()) [[unlikely]] {
    return counted(next(arguments...));
  }
  return next(arguments...);
}

}  // namespace

bool heap_can_be_counted() {
  const auto is_seen = [](void* (*take)(std::size_t), void (*give_back)(void*)) {
    constexpr std::int64_t kBytes = 1 << 20;
    heap::counting = true;
    const std::int64_t before = heap::state().live_bytes;
    void* const block = take(kBytes);
    asm volatile("" : : "r"(block) : "memory");
    const std::int64_t held = heap::state().live_bytes;
    give_back(block);
    asm volatile("" : : : "memory");
    heap::counting = false;
    return held - before > kBytes / 2 && held - heap::state().live_bytes > kBytes / 2;
  };
  return is_seen(malloc, free) && is_seen(operator new, operator delete);
}

}  // namespace perfgate

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names.
#pragma GCC visibility push(default)
extern "C" {

[[gnu::weak]] void* malloc(std::size_t bytes) noexcept {
  return perfgate::allocate<perfgate::kMalloc>(bytes);
}

[[gnu::weak]] void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return perfgate::allocate<perfgate::kCalloc>(count, bytes);
}

[[gnu::weak]] void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  return perfgate::allocate<perfgate::kMemalign>(alignment, bytes);
}

[[gnu::weak]] void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return perfgate::allocate<perfgate::kAlignedAlloc>(alignment, bytes);
}

[[gnu::weak]] int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  using namespace perfgate;
  const int error = Next<kPosixMemalign, int(void**, std::size_t, std::size_t)>::function(
      block, alignment, bytes);
  if (error == 0 && is_counting()) {
    counted(*block);
  }
  return error;
}

[[gnu::weak]] void* realloc(void* block, std::size_t bytes) noexcept {
  using namespace perfgate;
  if (block != nullptr && is_counting()) {
    heap::on_free(block, malloc_usable_size(block));
  }
  return allocate<kRealloc>(block, bytes);
}

[[gnu::weak]] void free(void* block) noexcept {
  using namespace perfgate;
  if (is_counting() && block != nullptr) [[unlikely]] {
    heap::on_free(block, malloc_usable_size(block));
  }
  Next<kFree, void(void*)>::function(block);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
