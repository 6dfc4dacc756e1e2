#include "libtorch/cpu_device.h"

#include <ATen/Version.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "io/text.h"
#include "measure/host.h"

namespace perfgate {
namespace {

class CountingAllocator : public c10::Allocator {
 public:
  /// Never destroyed: tensors in static objects are freed after main() returns.
  static CountingAllocator& instance() {
    static auto* const kInstance = new CountingAllocator();
    return *kInstance;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    c10::DataPtr block = inner_->allocate(bytes);
    if (!counting_.load(std::memory_order_relaxed) || block.get() == nullptr) {
      return block;
    }
    void* const data = block.get();
    const c10::Device device = block.device();
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(data, Block{std::move(block), static_cast<std::int64_t>(bytes)});
    state_.live_bytes += static_cast<std::int64_t>(bytes);
    state_.peak_bytes = std::max(state_.peak_bytes, state_.live_bytes);
    ++state_.allocations;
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
    std::int64_t bytes;
  };

  CountingAllocator() { c10::SetCPUAllocator(this, UINT8_MAX); }

  static void release(void* data) {
    CountingAllocator& self = instance();
    const std::scoped_lock lock(self.mutex_);
    if (const auto counted = self.blocks_.extract(data)) {
      self.state_.live_bytes -= counted.mapped().bytes;
    } else {
      self.inner_->raw_deallocate(data);
    }
  }

  c10::Allocator* inner_ = c10::GetCPUAllocator();
  std::atomic<bool> counting_ = false;
  std::mutex mutex_;
  std::unordered_map<void*, Block> blocks_;
  MemoryState state_;
};

class CpuDevice : public Device {
 public:
  [[nodiscard]] std::string id() const override { return "cpu"; }

  void describe(Environment& environment, GlobalSettings& /*settings*/) const override {
    environment.device = "cpu";
    environment.kernels = at::get_cpu_capability();
    for (const char* cap : {"ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"}) {
      if (const std::string value = environment_variable(cap); !value.empty()) {
        environment.kernels += cat(", ", cap, "=", value);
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

std::unique_ptr<Device> make_cpu_device() { return std::make_unique<CpuDevice>(); }

}  // namespace perfgate
