#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "measure/clock.h"
#include "measure/device.h"
#include "measure/heap.h"
#include "measure/resources.h"
#include "model/measurement.h"

namespace perfgate {

inline constexpr std::size_t kUsualCalls = 256;

struct CallPlan {
  /// Stops after the trace, and counts nothing.
  bool brief = false;
  /// As many as the reference has seen, so that both meet the same rare events. With 0, as many as
  /// there is time for. A brief pass with 1 makes one call, and takes no trace.
  std::int64_t calls = 0;
  double seconds = 0;          ///< What a slow step may take for them.
  double limit_seconds = 1e9;  ///< It is to be over by then, whatever it has seen.
  bool heap = true;            ///< Whether to count that too, where it can be.
  bool resources = true;       ///< Whether to look for a leak of those.
  /// Growth that may yet level off, as a cache's does, is followed for up to this long.
  double cache_seconds = 0;
  /// A long pass is cut short if its calls all take longer than this, since the case will fail.
  std::optional<double> gross_ns{};
  bool lists_files = false;  ///< Even if it is brief.

  static void fields(auto& self, auto& field) {
    field("brief", self.brief);
    field("calls", self.calls);
    field("seconds", self.seconds);
    field("limit_seconds", self.limit_seconds);
    field("heap", self.heap);
    field("resources", self.resources);
    field("cache_seconds", self.cache_seconds);
    field("gross_ns", self.gross_ns);
    field("lists_files", self.lists_files);
  }
};

struct WatchedStep {
  std::function<void()> call{};
  std::function<void()> before_each{};
  std::function<void()> traced_call{};  ///< If set, it stands in for one early call.
  bool count_heap = false;
  /// Has the place found where a leak was allocated, and words it.
  std::function<std::string(const std::function<heap::Stack()>& find)> name_site =
      [](const auto& /*find*/) { return ""; };
  std::function<Resources()> read_resources{};
  /// Where memory grows: frees, now or in the next call, whatever is held for a while and not for
  /// good.
  std::function<void()> let_go{};
};

/// Runs a step from its first call on, and counts and times each. Fills in the memory, the call
/// times, and what there is to say of a leak or a cache.
Counts watch_calls(Device& device, Clock& clock, const WatchedStep& step, const CallPlan& plan);

/// The same over a few calls, for their tensor memory.
Memory count_memory(Device& device, const std::function<void()>& step);

}  // namespace perfgate
