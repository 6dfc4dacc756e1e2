// The card's memory is addresses alone. They fault on the host, as a real card's do, and a copy
// from them gives zeros whatever was written.

#include "memory.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>

#include "behaviour.h"
#include "card.h"

namespace mock_gpu {
namespace {

constexpr double kBusBytesPerNs = 25;

class Blocks {
 public:
  cudaError_t allocate(void** pointer, std::size_t bytes, cudaMemoryType type) {
    const std::scoped_lock lock(mutex_);
    const bool on_card = type == cudaMemoryTypeDevice;
    ++bytes;  // No mapping is empty, and a pointer may stand just past a tensor's end.
    void* const start = on_card && bytes > free_bytes_
                            ? MAP_FAILED
                            : mmap(nullptr, bytes, on_card ? PROT_NONE : PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
      return fail(cudaErrorMemoryAllocation);
    }
    free_bytes_ -= on_card ? bytes : 0;
    blocks_[start] = {bytes, type};
    *pointer = start;
    return cudaSuccess;
  }

  cudaError_t release(void* pointer, cudaMemoryType type) {
    const std::scoped_lock lock(mutex_);
    const auto block = blocks_.find(pointer);
    if (block == blocks_.end() || block->second.type != type) {
      return pointer == nullptr ? cudaSuccess : fail(cudaErrorInvalidValue);
    }
    munmap(pointer, block->second.bytes);
    free_bytes_ += type == cudaMemoryTypeDevice ? block->second.bytes : 0;
    blocks_.erase(block);
    return cudaSuccess;
  }

  cudaMemoryType type_of(const void* pointer) {
    const std::scoped_lock lock(mutex_);
    const auto below = blocks_.lower_bound(pointer);
    const bool inside = below != blocks_.end() &&
                        pointer < static_cast<const char*>(below->first) + below->second.bytes;
    return inside ? below->second.type : cudaMemoryTypeUnregistered;
  }

  std::size_t free_bytes() {
    const std::scoped_lock lock(mutex_);
    return free_bytes_;
  }

 private:
  struct Block {
    std::size_t bytes;
    cudaMemoryType type;
  };

  std::mutex mutex_;
  std::map<const void*, Block, std::greater<>> blocks_;
  std::size_t free_bytes_ = kTotalBytes;
};

Blocks& blocks() {
  static Blocks& instance = *new Blocks();
  return instance;
}

}  // namespace

void require_on_card(const char* function, std::initializer_list<const void*> pointers) {
  for (const void* pointer : pointers) {
    if (pointer != nullptr && blocks().type_of(pointer) == cudaMemoryTypeUnregistered) {
      die(fmt::format("{} was given memory that is not the card's", function));
    }
  }
}

}  // namespace mock_gpu

using namespace mock_gpu;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's are in camel case.
extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return blocks().allocate(pointer, bytes, cudaMemoryTypeDevice);
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return blocks().allocate(pointer, bytes, cudaMemoryTypeHost);
}

cudaError_t cudaFree(void* pointer) {
  cudaDeviceSynchronize();
  return blocks().release(pointer, cudaMemoryTypeDevice);
}

cudaError_t cudaFreeHost(void* pointer) { return blocks().release(pointer, cudaMemoryTypeHost); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = blocks().free_bytes();
  *total = kTotalBytes;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  attributes->type = blocks().type_of(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) {
    return cudaSuccess;
  }
  Work work{.kind = Work::Kind::kCopy, .from = blocks().type_of(from), .to = blocks().type_of(to)};
  const bool from_card = work.from == cudaMemoryTypeDevice;
  const bool to_card = work.to == cudaMemoryTypeDevice;
  // The kinds are numbered so, from cudaMemcpyHostToHost to cudaMemcpyDeviceToDevice.
  if (kind != cudaMemcpyDefault && kind != (from_card ? 2 : 0) + (to_card ? 1 : 0)) {
    return fail(cudaErrorInvalidValue);
  }
  if (!to_card) {
    from_card ? std::memset(to, 0, bytes) : std::memmove(to, from, bytes);
  }
  work.follows_clock = from_card && to_card;
  work.rated_ns = kLeastWorkNs + static_cast<double>(bytes) /
                                     (work.follows_clock ? kBytesPerNs / 2 : kBusBytesPerNs);
  launch(stream, work);
  const bool pageable =
      work.from == cudaMemoryTypeUnregistered || work.to == cudaMemoryTypeUnregistered;
  return pageable ? cudaStreamSynchronize(stream) : cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return error == cudaSuccess ? cudaStreamSynchronize(nullptr) : error;
}

cudaError_t cudaMemsetAsync(void* pointer, int /*value*/, size_t bytes, cudaStream_t stream) {
  if (bytes > 0 && blocks().type_of(pointer) != cudaMemoryTypeDevice) {
    return fail(cudaErrorInvalidValue);
  }
  launch(stream, {.rated_ns = kLeastWorkNs + static_cast<double>(bytes) / kBytesPerNs,
                  .kind = Work::Kind::kFill});
  return cudaSuccess;
}

cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return cudaMemsetAsync(pointer, value, bytes, nullptr);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
