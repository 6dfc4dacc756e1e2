#pragma once

// Every metric, and how it gates. A new counted one needs a member of Memory or a Cost, a row of
// kMetrics, and a meter that fills it in.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/rule.h"
#include "model/costs.h"
#include "model/environment.h"
#include "model/timings.h"
#include "model/work.h"

namespace perfgate {

/// Memory on the device, in requested bytes, for the worst of the steps that were seen. What not
/// every device or baseline has is optional.
struct Memory {
  std::int64_t peak_bytes = 0;         ///< Above what was live when the step began.
  std::int64_t total_bytes = 0;        ///< The same peak, with parameters and inputs included.
  std::int64_t first_call_bytes = 0;   ///< The same as `peak_bytes`, for the first five calls.
  std::int64_t output_peak_bytes = 0;  ///< The peak of operator outputs alone, without scratch.
  std::int64_t allocations = 0;
  std::int64_t leak_bytes = 0;  ///< Lasting growth per step.
  /// What cuBLAS keeps for itself, which is in none of the above.
  std::optional<std::int64_t> workspace_bytes{};
  /// `peak_bytes` and `leak_bytes` for all else that `new` and `malloc` give, as they round it.
  std::optional<std::int64_t> heap_peak_bytes{};
  std::optional<std::int64_t> heap_leak_bytes{};
  /// The heap's highest level over that before the first call, so with what the step keeps.
  std::optional<std::int64_t> heap_total_bytes{};
  /// How many calls in a row were seen.
  std::optional<std::int64_t> calls{};
  /// Lasting growth per step in descriptors, threads and mapped pages together.
  std::optional<std::int64_t> resource_leak{};

  bool operator==(const Memory&) const = default;
  static void fields(auto& self, auto& field);
};

enum class Unit : std::uint8_t { kNanoseconds, kBytes, kCount, kTimes, kItemRate, kByteRate };
std::string to_text(Unit unit);
void from_text(std::string_view text, Unit& unit);
std::string format_value(Unit unit, double value);

/// What fails a metric.
enum class Gating : std::uint8_t {
  kClock,     ///< A confirmed slowdown against its control.
  kBackstop,  ///< A confirmed slowdown against the stored time, which that control cancels.
  kOverhead,  ///< A confirmed multiple of the twin's time over the case's own limit.
  kMean,      ///< As its clock, or stalls that add as much in every process.
  kStartup,   ///< Gross growth in every process.
  kMemory,    ///< Growth over the memory threshold.
  kCount,     ///< Growth over the time threshold.
  kWork,      ///< The same, but only where no time was stored with it.
  kCost,      ///< Every plain process pays more than any did before, by the time threshold.
  kLeak,      ///< A value over the case's own limit, with or without a baseline.
  kNever,
};

struct MetricKind {
  const char* name;  ///< As results store it.
  Unit unit;
  Scope scope;  ///< How alike two environments must be for its baseline to apply.
  Gating gating;
  /// Growth of this much passes, however small the baseline. A cost's is in the unit of its Cost.
  double slack = 0;
  const char* memory_key = nullptr;  ///< As baselines store it.
  /// Where its value is. At most one is set.
  Rounds Timings::* rounds = nullptr;
  std::int64_t Work::* work = nullptr;
  std::int64_t Memory::* memory = nullptr;
  std::optional<std::int64_t> Memory::* optional_memory = nullptr;
  std::optional<Cost> cost{};

  /// Empty unless it is kept in Memory, and was counted there.
  [[nodiscard]] std::optional<std::int64_t> read(const Memory& counted) const;
  /// The same, or its value in `counted_work`.
  [[nodiscard]] std::optional<std::int64_t> read(const Memory& counted,
                                                 const Work& counted_work) const {
    return work != nullptr ? counted_work.*work : read(counted);
  }
  void write(std::int64_t value, Memory& counted) const;
  /// Whether it is kept in Memory, and judged by its growth over a baseline.
  [[nodiscard]] bool gates_on_growth() const {
    return gating == Gating::kMemory || gating == Gating::kCount;
  }
};

/// The metrics that other code knows by name.
namespace metric {
inline constexpr const char* kTime = "time";
inline constexpr const char* kHostTime = "host_time";
inline constexpr const char* kKernelTime = "kernel_time";
inline constexpr const char* kBackstop = "backstop";
inline constexpr const char* kOverhead = "overhead";
inline constexpr const char* kMeanTime = "mean_time";
inline constexpr const char* kStartupTime = "startup_time";
inline constexpr const char* kMedianCall = "median_call";
inline constexpr const char* kP99Call = "p99_call";
inline constexpr const char* kWorstCall = "worst_call";
inline constexpr const char* kCalls = "calls";
inline constexpr const char* kItemRate = "items_per_second";
inline constexpr const char* kByteRate = "bytes_per_second";
inline constexpr const char* kPeakMemory = "peak_memory";
inline constexpr const char* kHeapMemory = "heap_memory";
inline constexpr const char* kHeapLeak = "heap_leak";
inline constexpr const char* kFirstCallMemory = "first_call_memory";
inline constexpr const char* kTotalMemory = "total_memory";
inline constexpr const char* kResourceLeak = "resource_leak";
inline constexpr const char* kCpuTime = "cpu_time";
inline constexpr const char* kBusyCores = "busy_cores";
inline constexpr const char* kPageFaults = "page_faults";
inline constexpr const char* kResidentMemory = "resident_memory";
inline constexpr const char* kLoadTime = "load_time";
}  // namespace metric

// clang-format off
inline constexpr auto kMetrics = [] {
  using enum Unit;
  const Scope time = Scope::kTime;
  const Scope memory = Scope::kMemory;
  const Scope counts = Scope::kCounts;
  return std::to_array<MetricKind>({
    {.name = metric::kTime, .unit = kNanoseconds, .scope = time, .gating = Gating::kClock, .rounds = &Timings::rounds},
    {.name = metric::kHostTime, .unit = kNanoseconds, .scope = time, .gating = Gating::kClock, .rounds = &Timings::host_rounds},
    {.name = metric::kKernelTime, .unit = kNanoseconds, .scope = time, .gating = Gating::kClock, .rounds = &Timings::kernel_rounds},
    {.name = metric::kBackstop, .unit = kNanoseconds, .scope = time, .gating = Gating::kBackstop},
    {.name = metric::kOverhead, .unit = kTimes, .scope = time, .gating = Gating::kOverhead},
    {.name = metric::kMeanTime, .unit = kNanoseconds, .scope = time, .gating = Gating::kMean},
    {.name = metric::kStartupTime, .unit = kNanoseconds, .scope = time, .gating = Gating::kStartup},
    {.name = metric::kMedianCall, .unit = kNanoseconds, .scope = time, .gating = Gating::kNever},
    {.name = metric::kP99Call, .unit = kNanoseconds, .scope = time, .gating = Gating::kNever},
    {.name = metric::kWorstCall, .unit = kNanoseconds, .scope = time, .gating = Gating::kNever},
    {.name = metric::kItemRate, .unit = kItemRate, .scope = time, .gating = Gating::kNever},
    {.name = metric::kByteRate, .unit = kByteRate, .scope = time, .gating = Gating::kNever},
    {.name = metric::kPeakMemory, .unit = kBytes, .scope = memory, .gating = Gating::kMemory, .memory_key = "peak_bytes", .memory = &Memory::peak_bytes},
    {.name = metric::kTotalMemory, .unit = kBytes, .scope = memory, .gating = Gating::kMemory, .memory_key = "total_bytes", .memory = &Memory::total_bytes},
    {.name = metric::kFirstCallMemory, .unit = kBytes, .scope = memory, .gating = Gating::kMemory, .memory_key = "first_call_bytes", .memory = &Memory::first_call_bytes},
    {.name = "output_memory", .unit = kBytes, .scope = counts, .gating = Gating::kMemory, .memory_key = "output_peak_bytes", .memory = &Memory::output_peak_bytes},
    {.name = "allocations", .unit = kCount, .scope = memory, .gating = Gating::kCount, .slack = 2, .memory_key = "allocations", .memory = &Memory::allocations},
    {.name = "leak", .unit = kBytes, .scope = counts, .gating = Gating::kLeak, .memory_key = "leak_bytes", .memory = &Memory::leak_bytes},
    {.name = metric::kHeapMemory, .unit = kBytes, .scope = memory, .gating = Gating::kMemory, .slack = 4096, .memory_key = "heap_peak_bytes", .optional_memory = &Memory::heap_peak_bytes},
    {.name = "total_heap_memory", .unit = kBytes, .scope = time, .gating = Gating::kCount, .slack = 1 << 20, .memory_key = "heap_total_bytes", .optional_memory = &Memory::heap_total_bytes},
    {.name = metric::kHeapLeak, .unit = kBytes, .scope = counts, .gating = Gating::kLeak, .memory_key = "heap_leak_bytes", .optional_memory = &Memory::heap_leak_bytes},
    {.name = metric::kResourceLeak, .unit = kCount, .scope = counts, .gating = Gating::kLeak, .memory_key = "resource_leak", .optional_memory = &Memory::resource_leak},
    {.name = metric::kCpuTime, .unit = kNanoseconds, .scope = time, .gating = Gating::kCost, .slack = 0.1, .cost = Cost::kBusyCores},
    {.name = metric::kBusyCores, .unit = kTimes, .scope = time, .gating = Gating::kNever},
    {.name = metric::kPageFaults, .unit = kCount, .scope = time, .gating = Gating::kCost, .slack = 1, .cost = Cost::kPageFaults},
    {.name = metric::kResidentMemory, .unit = kBytes, .scope = time, .gating = Gating::kCost, .slack = 8 << 20, .cost = Cost::kResidentBytes},
    {.name = metric::kLoadTime, .unit = kNanoseconds, .scope = time, .gating = Gating::kCost, .slack = 20e6, .cost = Cost::kLoadNs},
    {.name = metric::kCalls, .unit = kCount, .scope = memory, .gating = Gating::kNever, .memory_key = "calls", .optional_memory = &Memory::calls},
    {.name = "workspace_memory", .unit = kBytes, .scope = memory, .gating = Gating::kNever, .memory_key = "workspace_bytes", .optional_memory = &Memory::workspace_bytes},
    {.name = "operators", .unit = kCount, .scope = counts, .gating = Gating::kWork, .slack = 2, .work = &Work::operators},
    {.name = "flops", .unit = kCount, .scope = counts, .gating = Gating::kWork, .work = &Work::flops},
    {.name = "bytes_moved", .unit = kBytes, .scope = counts, .gating = Gating::kWork, .work = &Work::bytes},
  });
}();
// clang-format on

/// A metric that this version does not know, as later results may hold, gates nothing.
const MetricKind& kind_of(std::string_view metric_name);
/// The ways that a step is timed. A CPU has only the first.
const std::vector<MetricKind>& clocks();

void Memory::fields(auto& self, auto& field) {
  for (const MetricKind& kind : kMetrics) {
    if (kind.memory != nullptr) {
      field(kind.memory_key, self.*kind.memory, Rule::kNonNegative);
    } else if (kind.optional_memory != nullptr) {
      field(kind.memory_key, self.*kind.optional_memory, Rule::kNonNegative);
    }
  }
}

}  // namespace perfgate
