#include "workloads/peak_memory.h"

#include <c10/core/Allocator.h>
#include <c10/util/ThreadLocalDebugInfo.h>

#include <algorithm>
#include <memory>

namespace gate_bench {
namespace {

class PeakReporter final : public c10::MemoryReportingInfoBase {
 public:
  void reportMemoryUsage(void* /*block*/, std::int64_t change_bytes, std::size_t /*allocated*/,
                         std::size_t /*reserved*/, c10::Device /*device*/) override {
    live_bytes_ += change_bytes;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  }
  [[nodiscard]] bool memoryProfilingEnabled() const override { return true; }

  void restart() { live_bytes_ = peak_bytes_ = 0; }
  [[nodiscard]] std::int64_t peak_bytes() const { return peak_bytes_; }

 private:
  std::int64_t live_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
};

}  // namespace

std::int64_t measure_peak_bytes(const std::function<Step()>& make_step) {
  const auto reporter = std::make_shared<PeakReporter>();
  const c10::DebugInfoGuard reporting(c10::DebugInfoKind::PROFILER_STATE, reporter);
  // Made under the guard, since the reporter only knows the size of blocks that it saw allocated.
  const Step step = make_step();
  step();
  reporter->restart();
  step();
  return reporter->peak_bytes();
}

}  // namespace gate_bench
