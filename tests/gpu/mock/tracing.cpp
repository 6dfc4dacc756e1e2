// CUPTI's buffers of activity, as Kineto reads them.

#include "tracing.h"

#include <cupti.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstring>
#include <mutex>
#include <utility>

#include "behaviour.h"
#include "clock.h"

namespace mock_gpu {
namespace {

union Record {
  CUpti_Activity any;
  CUpti_ActivityKernel10 kernel;
  CUpti_ActivityMemcpy6 copy;
  CUpti_ActivityMemset4 fill;
};

/// The real clock, and the one that CUPTI's client wants its times by, at one moment.
struct Moment {
  std::int64_t real_ns = 0;
  std::uint64_t ticks = 0;
};

std::uint8_t memory_kind(cudaMemoryType type) {
  if (type == cudaMemoryTypeDevice) {
    return CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  }
  return type == cudaMemoryTypeHost ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                                    : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

std::uint8_t copy_kind(const Work& work) {
  if (work.from != cudaMemoryTypeDevice) {
    return CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  }
  return work.to == cudaMemoryTypeDevice ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOD
                                         : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
}

constinit std::atomic<std::int64_t> traces_begun = 0;

class Tracer {
 public:
  void begin() {
    const std::scoped_lock lock(mutex_);
    const auto number = static_cast<double>(++traces_begun);
    to_lose_ = number == behaviour().lost_trace ? INT64_MAX
                                                : std::llround(number * behaviour().lost_kernels);
    tracing_ = true;
    start_ = read_clocks();
    start_ns_ = now_ns();
    keep_to_real_time(true);
  }

  void end() {
    const std::scoped_lock lock(mutex_);
    tracing_ = false;
    keep_to_real_time(false);
  }

  void add(const Run& run) {
    const std::scoped_lock lock(mutex_);
    if (!tracing_ || (run.work.kind == Work::Kind::kKernel && to_lose_-- > 0)) {
      return;
    }
    borrow_buffer();  // Kineto flushes only while it has lent one.
    runs_.push_back(run);
  }

  void flush() {
    const std::scoped_lock lock(mutex_);
    const Moment end = read_clocks();
    const double ticks_per_ns = static_cast<double>(end.ticks - start_.ticks) /
                                static_cast<double>(end.real_ns - start_.real_ns);
    for (auto run = runs_.begin(); run != runs_.end() && borrow_buffer();) {
      std::size_t used = 0;
      for (; run != runs_.end() && used + sizeof(Record) <= buffer_bytes_; used += sizeof(Record)) {
        const Record record = make_record(*run++, ticks_per_ns);
        std::memcpy(buffer_ + used, &record, sizeof(record));
      }
      give_back(nullptr, 0, std::exchange(buffer_, nullptr), buffer_bytes_, used);
    }
    runs_.clear();
  }

  CUpti_BuffersCallbackRequestFunc borrow = nullptr;
  CUpti_BuffersCallbackCompleteFunc give_back = nullptr;
  CUpti_TimestampCallbackFunc read_ticks = []() -> std::uint64_t {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  };

 private:
  bool borrow_buffer() {
    if (std::size_t most_records = 0; buffer_ == nullptr) {
      borrow(&buffer_, &buffer_bytes_, &most_records);
    }
    return buffer_ != nullptr;
  }

  /// The closest of several tries, since this thread may lose its core between the two.
  [[nodiscard]] Moment read_clocks() const {
    Moment best;
    std::int64_t least_gap_ns = INT64_MAX;
    for (int attempt = 0; attempt < 16; ++attempt) {
      const Moment moment{real_ns(), read_ticks()};
      if (const std::int64_t gap_ns = real_ns() - moment.real_ns; gap_ns < least_gap_ns) {
        least_gap_ns = gap_ns;
        best = moment;
      }
    }
    return best;
  }

  Record make_record(const Run& run, double ticks_per_ns) {
    const auto to_ticks = [&](std::int64_t time_ns) {
      return start_.ticks + std::llround(static_cast<double>(time_ns - start_ns_) * ticks_per_ns);
    };
    const auto describe = [&](auto& activity, CUpti_ActivityKind kind) {
      activity.kind = kind;
      activity.start = to_ticks(run.start_ns);
      activity.end = to_ticks(run.end_ns);
      activity.contextId = 1;
      activity.streamId = run.stream;
      activity.correlationId = ++records_;
    };
    Record record;
    std::memset(&record, 0, sizeof(record));
    if (auto& kernel = record.kernel; run.work.kind == Work::Kind::kKernel) {
      describe(kernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
      kernel.name = run.work.name;
      kernel.gridX = kernel.gridY = kernel.gridZ = 1;
      kernel.blockX = kernel.blockY = kernel.blockZ = 1;
    } else if (run.work.kind == Work::Kind::kCopy) {
      describe(record.copy, CUPTI_ACTIVITY_KIND_MEMCPY);
      record.copy.copyKind = copy_kind(run.work);
      record.copy.srcKind = memory_kind(run.work.from);
      record.copy.dstKind = memory_kind(run.work.to);
    } else {
      describe(record.fill, CUPTI_ACTIVITY_KIND_MEMSET);
      record.fill.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    }
    return record;
  }

  std::mutex mutex_;
  bool tracing_ = false;
  std::int64_t to_lose_ = 0;
  Moment start_;
  std::int64_t start_ns_ = 0;
  std::vector<Run> runs_;
  std::uint32_t records_ = 0;
  std::uint8_t* buffer_ = nullptr;
  std::size_t buffer_bytes_ = 0;
};

Tracer& tracer() {
  static Tracer& instance = *new Tracer();
  return instance;
}

}  // namespace

void trace(const Run& run) { tracer().add(run); }
bool has_traced() { return traces_begun > 0; }

}  // namespace mock_gpu

using namespace mock_gpu;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's are in camel case.
extern "C" {

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc read_ticks) {
  tracer().read_ticks = read_ticks;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc borrow,
                                           CUpti_BuffersCallbackCompleteFunc give_back) {
  tracer().borrow = borrow;
  tracer().give_back = give_back;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (behaviour().cupti_crashes > 0) {
    die("CUPTI has crashed, as MOCK_GPU asks");
  }
  if (behaviour().refuses_cupti > 0) {
    return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
  }
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    tracer().begin();
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    tracer().end();
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t /*flags*/) {
  tracer().flush();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, size_t used, CUpti_Activity** record) {
  std::uint8_t* const next =
      *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + sizeof(Record);
  if (next + sizeof(Record) > buffer + used) {
    return CUPTI_ERROR_MAX_LIMIT_REACHED;
  }
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              size_t* dropped) {
  *dropped = 0;
  return CUPTI_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
