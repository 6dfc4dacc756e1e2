#include "libtorch/cpu_device.h"

#include <ATen/Version.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "io/system.h"
#include "io/text.h"
#include "measure/heap.h"

namespace perfgate {
namespace {

constexpr std::size_t kLeastPooledBytes = 16384;
constexpr std::size_t kIdleAllowanceBytes = std::size_t{256} << 20;

constinit bool keeps_allocator = false;

/// Either counts blocks or, while timing, reuses large ones as CUDA's allocator does. glibc would
/// move an aligned block about the heap from step to step, with page faults and cold caches that
/// differ between a case and its replay.
class CountingAllocator : public c10::Allocator {
 public:
  /// Never destroyed: tensors in static objects are freed after main() returns.
  static CountingAllocator& instance() {
    static auto* const kInstance = new CountingAllocator();
    return *kInstance;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    const bool counted = counting_.load(std::memory_order_relaxed);
    if (bytes < (counted ? 1 : kLeastPooledBytes)) {
      return inner_->allocate(bytes);
    }
    const heap::Pause not_on_the_heap;
    const std::scoped_lock lock(mutex_);
    c10::DataPtr block = is_pooled(bytes, counted) ? take_from_pool(bytes) : allocate_fresh(bytes);
    void* const data = block.get();
    const c10::Device device = block.device();
    blocks_.emplace(data, Block{std::move(block), bytes, counted});
    if (counted) {
      state_.live_bytes += static_cast<std::int64_t>(bytes);
      state_.peak_bytes = std::max(state_.peak_bytes, state_.live_bytes);
      ++state_.allocations;
    }
    return {data, data, &release, device};
  }

  /// oneDNN frees its scratch through this, whether or not it was counted.
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    inner_->copy_data(to, from, bytes);
  }

  void set_counting(bool counting) { counting_ = counting; }

  MemoryState state() {
    const std::scoped_lock lock(mutex_);
    return state_;
  }

  void reset_peak() {
    const std::scoped_lock lock(mutex_);
    state_.peak_bytes = state_.live_bytes;
  }

 private:
  struct Block {
    c10::DataPtr owner;
    std::size_t bytes;
    bool counted;
  };

  CountingAllocator() {
    if (!keeps_allocator) {
      c10::SetCPUAllocator(this, UINT8_MAX);
    }
  }

  static void release(void* data) {
    CountingAllocator& self = instance();
    const heap::Pause not_on_the_heap;
    const std::scoped_lock lock(self.mutex_);
    const auto entry = self.blocks_.extract(data);
    if (!entry) {
      self.inner_->raw_deallocate(data);
      return;
    }
    Block& block = entry.mapped();
    self.state_.live_bytes -= block.counted ? static_cast<std::int64_t>(block.bytes) : 0;
    if (self.is_pooled(block.bytes, block.counted)) {
      self.idle_bytes_ += block.bytes;
      self.pool_[block.bytes].push_back(std::move(block.owner));
    }
  }

  /// A few leaked bytes can split each large block that glibc gets back, so that every call takes a
  /// new one. Counted blocks are reused too once that has happened.
  [[nodiscard]] bool is_pooled(std::size_t bytes, bool counted) const {
    return !counted || (fragmented_ && bytes >= kLeastPooledBytes);
  }

  c10::DataPtr allocate_fresh(std::size_t bytes) {
    c10::DataPtr block = inner_->allocate(bytes);
    const auto start = reinterpret_cast<std::uintptr_t>(block.get());
    if (start >= highest_end_) {
      highest_end_ = start + bytes;
      fragmented_ |=
          fresh_bytes_ > kIdleAllowanceBytes + 2 * static_cast<std::size_t>(state_.peak_bytes);
      fresh_bytes_ += bytes;
    }
    return block;
  }

  c10::DataPtr take_from_pool(std::size_t bytes) {
    if (const auto idle = pool_.find(bytes); idle != pool_.end() && !idle->second.empty()) {
      c10::DataPtr block = std::move(idle->second.back());
      idle->second.pop_back();
      idle_bytes_ -= bytes;
      return block;
    }
    // Sizes that never repeat must not pile up.
    if (idle_bytes_ > kIdleAllowanceBytes + static_cast<std::size_t>(state_.peak_bytes)) {
      pool_.clear();
      idle_bytes_ = 0;
    }
    return inner_->allocate(bytes);
  }

  c10::Allocator* inner_ = c10::GetCPUAllocator();
  std::atomic<bool> counting_ = false;
  std::mutex mutex_;
  std::unordered_map<void*, Block> blocks_;
  std::unordered_map<std::size_t, std::vector<c10::DataPtr>> pool_;
  std::size_t idle_bytes_ = 0;
  std::uintptr_t highest_end_ = 0;
  std::size_t fresh_bytes_ = 0;  ///< Of the blocks that lay above all earlier ones.
  bool fragmented_ = false;
  MemoryState state_;
};

class CpuDevice : public Device {
 public:
  [[nodiscard]] std::string id() const override { return "cpu"; }

  void describe(Environment& environment) const override {
    environment.device = "cpu";
    environment.kernels = at::get_cpu_capability();
    for (const char* cap : {"ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"}) {
      if (const std::string value = environment_variable(cap); !value.empty()) {
        environment.kernels += fmt::format(", {}={}", cap, value);
      }
    }
  }

  void set_counting(bool counting) override { allocator_->set_counting(counting); }
  MemoryState memory() override { return allocator_->state(); }
  void reset_peak() override { allocator_->reset_peak(); }

 private:
  CountingAllocator* allocator_ = &CountingAllocator::instance();
};

}  // namespace

void keep_cpu_allocator() { keeps_allocator = true; }

std::unique_ptr<Device> make_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace perfgate
