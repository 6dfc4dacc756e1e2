#pragma once

// What a case is held against.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/baseline.h"

namespace perfgate {

/// What a step does, as far as that can explain a change. It has shapes, and no trace.
struct Outline {
  Memory memory{};
  Work work{};
  std::int64_t own_operators = 0;  ///< Without those of helper threads.
  std::int64_t steps = 0;          ///< Operators and views.
  std::map<std::string, Tally> operators{};
  GlobalSettings settings{};
  std::int64_t twin_peak_bytes = 0;
  /// These four are as in Counts.
  bool first_call_varies = false;
  ResourceLeak resource_leak{};
  std::optional<std::int64_t> graph_nodes{};
  bool has_compiled_model = false;
  std::string leak_site{};  ///< Never stored, since it has source lines, which a baseline lacks.

  static void fields(auto& self, auto& field) {
    field("memory", self.memory);
    field("work", self.work);
    field("own_operators", self.own_operators, Rule::kNonNegative);
    field("steps", self.steps, Rule::kNonNegative);
    field("operators", self.operators);
    field("settings", self.settings);
    field.sparse("twin_peak_bytes", self.twin_peak_bytes, Rule::kNonNegative);
    field.sparse("first_call_varies", self.first_call_varies);
    field.sparse("resource_leak", self.resource_leak);
    field("graph_nodes", self.graph_nodes, Rule::kNonNegative);
    field.sparse("has_compiled_model", self.has_compiled_model);
  }
};
Outline outline_of(const Counts& counts);

/// The earlier value of each metric, from whichever baseline applies to it.
struct Reference {
  /// Memory and work, by metric.
  std::map<std::string, double> counts{};
  /// No time was stored with the work, which then stands in for it.
  bool work_gates = false;
  /// By metric. Empty if no time applies here.
  std::map<std::string, TimeBaseline> clocks{};
  std::optional<double> step_elsewhere_ns{};  ///< From another environment, only to be shown.
  std::optional<CallSummary> calls{};
  std::optional<Costs> costs{};

  // These only explain a change.
  std::optional<Outline> outline{};
  std::optional<Outline> timed_outline{};  ///< Where the times are from another baseline.
  Profile profile{};
  Profile kernels{};
  std::optional<double> gpu_clock_mhz{};
  double own_wait_share = 0;

  /// Null if it has no time by that clock.
  [[nodiscard]] const TimeBaseline* find_clock(const std::string& name) const;
  /// What the step did when it was timed, or else when it was counted.
  [[nodiscard]] const std::optional<Outline>& nearest_outline() const {
    return timed_outline ? timed_outline : outline;
  }
  /// Leaves the probes as every clock's control.
  void drop_replay();

  static void fields(auto& self, auto& field) {
    field("counts", self.counts, Rule::kNonNegative);
    field.sparse("work_gates", self.work_gates);
    field("clocks", self.clocks);
    field("step_elsewhere_ns", self.step_elsewhere_ns, Rule::kPositive);
    field("calls", self.calls);
    field("costs", self.costs);
    field("outline", self.outline);
    field("timed_outline", self.timed_outline);
    field.sparse("profile", self.profile, Rule::kNonNegative);
    field.sparse("kernels", self.kernels, Rule::kNonNegative);
    field("gpu_clock_mhz", self.gpu_clock_mhz, Rule::kPositive);
    field.sparse("own_wait_share", self.own_wait_share, Rule::kNonNegative);
  }
};

/// A case's baselines, by what they apply to here. Any may be null, and several may be the same.
struct Baselines {
  /// One baseline that applies in full, or none.
  explicit Baselines(const BaselinePtr& only = nullptr)
      : time(only), memory(only), work(only), nearest(only) {}

  [[nodiscard]] Reference reference() const;
  /// How many calls its memory was counted over, or 0.
  [[nodiscard]] std::int64_t calls() const;
  /// The same for its costs.
  [[nodiscard]] std::int64_t plain_calls() const;

  BaselinePtr time;
  BaselinePtr memory;
  BaselinePtr work;
  /// The closest for the same kind of device, whether or not anything in it applies.
  BaselinePtr nearest;
  /// Cleared when `time` is from another LibTorch build, whose difference a replay would cancel.
  bool allow_replay = true;
};

}  // namespace perfgate
