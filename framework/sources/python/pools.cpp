#include "sources/python/pools.h"

#include <Python.h>

#include <array>
#include <cstring>
#include <utility>

#include "io/error.h"
#include "measure/heap.h"

namespace perfgate::python {
namespace {

constexpr std::array kDomains{PYMEM_DOMAIN_RAW, PYMEM_DOMAIN_MEM, PYMEM_DOMAIN_OBJ};
std::array<PyMemAllocatorEx, kDomains.size()> own_allocators;
PyObjectArenaAllocator own_arenas;
/// The latest arena to be given up. It stays mapped until the next, so that the size of the last
/// block in it can still be read.
std::pair<void*, std::size_t> spent_arena;

/// The pools pass a large block on to the raw allocator, where malloc's hooks count it.
struct RawBlocks {
  void* old = nullptr;
  void* taken = nullptr;
};
thread_local RawBlocks raw_blocks;

/// A pool is aligned to its size, and its header has the class of its blocks' size.
std::size_t size_in_pool(const void* block) {
  constexpr std::uintptr_t kPoolBytes = 16 << 10;
  constexpr std::size_t kClassOffset = 36;
  constexpr std::size_t kStepBytes = 16;
  const char* const pool =
      static_cast<const char*>(block) - reinterpret_cast<std::uintptr_t>(block) % kPoolBytes;
  std::uint32_t size_class = 0;
  std::memcpy(&size_class, pool + kClassOffset, sizeof size_class);
  return kStepBytes * (size_class + 1);
}

/// `change` replaces the block `old`, which may be null, and gives the new one, which may be too.
template <bool IsRaw>
[[gnu::always_inline]] inline void* follow(void* context, void* old, bool frees,
                                           const auto& change) {
  if (!IsRaw) {
    raw_blocks = {};
  }
  void* const block = change(*static_cast<PyMemAllocatorEx*>(context));
  if (IsRaw) {
    raw_blocks = {old != nullptr ? old : raw_blocks.old,
                  block != nullptr ? block : raw_blocks.taken};
    return block;
  }
  if (!heap::counting || (block == nullptr && !frees)) {
    return block;
  }
  if (old != nullptr && old != raw_blocks.old) {
    heap::on_free(old, size_in_pool(old));
  }
  if (block != nullptr && block != raw_blocks.taken) {
    heap::on_allocate(block, size_in_pool(block), __builtin_return_address(0));
  }
  return block;
}

template <bool IsRaw>
PyMemAllocatorEx hooks_around(PyMemAllocatorEx& own) {
  return {&own,
          [](void* context, std::size_t bytes) {
            return follow<IsRaw>(context, nullptr, false,
                                 [&](auto& next) { return next.malloc(next.ctx, bytes); });
          },
          [](void* context, std::size_t count, std::size_t bytes) {
            return follow<IsRaw>(context, nullptr, false,
                                 [&](auto& next) { return next.calloc(next.ctx, count, bytes); });
          },
          [](void* context, void* old, std::size_t bytes) {
            return follow<IsRaw>(context, old, false,
                                 [&](auto& next) { return next.realloc(next.ctx, old, bytes); });
          },
          [](void* context, void* old) {
            follow<IsRaw>(context, old, true, [&](auto& next) {
              next.free(next.ctx, old);
              return nullptr;
            });
          }};
}

void give_up_arena(void* /*context*/, void* arena, std::size_t bytes) {
  if (const auto [earlier, size] = std::exchange(spent_arena, {arena, bytes}); earlier != nullptr) {
    own_arenas.free(own_arenas.ctx, earlier, size);
  }
}

}  // namespace

PoolMeter::PoolMeter() {
  for (const std::size_t bytes : {48, 496}) {
    void* const block = PyObject_Malloc(bytes);
    const bool is_known = size_in_pool(block) == bytes;
    PyObject_Free(block);
    if (!is_known) {
      throw Error("the small objects of this Python cannot be counted; give --without heap");
    }
  }
  PyObject_GetArenaAllocator(&own_arenas);
  PyObjectArenaAllocator arenas{own_arenas.ctx, own_arenas.alloc, give_up_arena};
  PyObject_SetArenaAllocator(&arenas);
  for (std::size_t index = 0; index < kDomains.size(); ++index) {
    PyMemAllocatorEx& own = own_allocators.at(index);
    PyMem_GetAllocator(kDomains.at(index), &own);
    PyMemAllocatorEx hooks = index == 0 ? hooks_around<true>(own) : hooks_around<false>(own);
    PyMem_SetAllocator(kDomains.at(index), &hooks);
  }
}

PoolMeter::~PoolMeter() {
  for (std::size_t index = 0; index < kDomains.size(); ++index) {
    PyMem_SetAllocator(kDomains.at(index), &own_allocators.at(index));
  }
  give_up_arena(nullptr, nullptr, 0);
  PyObject_SetArenaAllocator(&own_arenas);
}

}  // namespace perfgate::python
