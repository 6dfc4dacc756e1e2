#pragma once

// What one process learns about one case.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/calls.h"
#include "model/environment.h"
#include "model/loaded_code.h"
#include "model/metrics.h"
#include "model/timings.h"
#include "model/trace.h"

namespace perfgate {

/// The outcome of a process's first pass, which watches one call after another.
struct Counts {
  Memory memory;
  Trace trace;
  GlobalSettings settings;
  std::optional<std::int64_t> twin_peak_bytes;
  /// A library searches for the best kernels in the first call, with whatever memory is free.
  bool first_call_varies = false;
  /// Absent after a brief pass, which takes only the trace and the settings.
  std::optional<CallTimes> call_times{};
  /// Of the first call and the four before the traced one, and so without any rare peak.
  std::optional<Memory> early_memory{};
  ResourceLeak resource_leak{};
  bool fills_cache = false;   ///< Its memory grew until long after the calls that were counted.
  bool is_cut_short = false;  ///< It was grossly slow, and so made fewer calls than were asked for.
  /// How many nodes the traced call added to autograd's graph. Absent if that is unknown.
  std::optional<std::int64_t> graph_nodes{};
  bool has_compiled_model = false;  ///< One whose kernels and weights go round LibTorch.
  std::string leak_site{};          ///< Where most of a heap leak was allocated, if that is known.
  bool uses_threads = false;        ///< A noticeable part of the step ran on other threads.
  bool can_move_pages = false;      ///< Its heap is large enough for their places to matter.
  LoadedCode code{};                ///< Once the step has run.
  /// The paths of the test's inputs, as in a ReadFile. Absent after a brief pass.
  std::optional<std::vector<std::string>> opened{};
  bool starts_programs = false;  ///< What those open is unknown.
  /// As in a CaseInfo, for a step that tells them only once it has run.
  std::optional<double> items{};
  std::optional<double> bytes{};

  static void fields(auto& self, auto& field) {
    field("memory", self.memory);
    field("trace", self.trace);
    field("settings", self.settings);
    field("twin_peak_bytes", self.twin_peak_bytes);
    field("first_call_varies", self.first_call_varies);
    field("call_times", self.call_times);
    field("early_memory", self.early_memory);
    field("resource_leak", self.resource_leak);
    field("fills_cache", self.fills_cache);
    field("is_cut_short", self.is_cut_short);
    field("graph_nodes", self.graph_nodes);
    field("has_compiled_model", self.has_compiled_model);
    field("leak_site", self.leak_site);
    field("uses_threads", self.uses_threads);
    field("can_move_pages", self.can_move_pages);
    field("code", self.code);
    field("opened", self.opened);
    field("starts_programs", self.starts_programs);
    field("items", self.items);
    field("bytes", self.bytes);
  }
};

}  // namespace perfgate
