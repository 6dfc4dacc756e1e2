#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/rule.h"
#include "model/case_info.h"
#include "model/environment.h"
#include "model/inputs.h"
#include "model/measurement.h"
#include "model/stacks.h"
#include "model/work.h"

namespace perfgate {

/// Throws an Error for a value that is far beyond anything measured. No product of others
/// overflows.
void require_plausible(const std::string& what, double value);
void require_plausible(const std::string& what, const std::vector<double>& values);

std::string hash_trace(const Trace& trace);

/// Predicts the case's time on today's machine: each share of the stored time is scaled by how its
/// series' time has changed.
struct Control {
  std::map<std::string, double> shares{};
  /// How far each share may be off. It widens the interval when the series move apart.
  std::map<std::string, double> share_errors{};
  /// When the control slows by 1%, the case slows by this many percent more than that.
  double slope = 0;
  /// How far the slope may be off. Where it is absent, nothing is known about the slope.
  std::optional<double> slope_error{};
  /// The case's time over the prediction, in each recorded process.
  std::vector<double> ratios{};

  /// The part that is not replayed.
  [[nodiscard]] double probe_share() const {
    const auto replayed = shares.find(series::kReplay);
    return replayed == shares.end() ? 1 : std::max(1 - replayed->second, 0.0);
  }

  static void fields(auto& self, auto& field) {
    field("shares", self.shares, Rule::kPositive);
    field.sparse("doubts", self.share_errors, Rule::kPositive);
    field.sparse("slope", self.slope);
    field("slope_doubt", self.slope_error, Rule::kPositive);
    field("ratios", self.ratios, Rule::kPositive);
  }
};

/// What one clock read.
struct TimeBaseline {
  std::map<std::string, double> series_ns;  ///< The typical iteration of each series.
  std::optional<Control> replay;            ///< Absent where the trace cannot be replayed.
  Control probes;
  /// For a step that is bound by memory: the typical time to copy a block within more and more
  /// data.
  std::vector<double> cache_curve_ns{};
  /// How far the logs of the step's own times scattered between processes, without a control.
  std::optional<double> step_spread{};

  [[nodiscard]] double step_ns() const { return series_ns.at(series::kCase); }
  /// The better one that it has.
  [[nodiscard]] const Control& control() const { return replay ? *replay : probes; }

  void validate() const;
  static void fields(auto& self, auto& field) {
    field("series_ns", self.series_ns, Rule::kPositive);
    field("replay", self.replay);
    field("probes", self.probes);
    field.sparse("cache_curve_ns", self.cache_curve_ns, Rule::kPositive);
    field.sparse("step_spread", self.step_spread, Rule::kPositive);
  }
};

/// One case in one environment: one file.
struct Baseline : Counts {
  static constexpr std::int64_t kSchemaVersion = 3;

  std::int64_t schema_version = kSchemaVersion;
  CaseId id;
  std::string binary;  ///< The file name of the program that has the test.
  /// How many cases its test has, if several. With fewer files, their recording was cut short.
  std::int64_t cases_in_test = 0;
  std::string recorded;  ///< UTC, in ISO 8601.
  std::string build;     ///< A hash of the program and its own libraries, as they were measured.
  std::string libtorch;  ///< As in LoadedCode.
  std::optional<Inputs> inputs;  ///< Absent if they are unknown.
  std::string reason;            ///< Why a worse value was accepted.
  std::string advisory;
  CaseLimits limits;
  Environment environment;
  Work work;  ///< For whoever reviews a diff; the gate counts it from the trace.
  TimeBaseline time;
  std::optional<TimeBaseline> host_time;
  std::optional<TimeBaseline> kernel_time;
  std::optional<CallSummary> call_summary;
  std::optional<Costs> costs;
  std::optional<Profile> kernels;  ///< Empty if the step ran none, and absent if that is unknown.
  std::optional<double> gpu_clock_mhz;
  double own_wait_share = 0;  ///< Of its time, its own threads or children had its core for this.
  /// For each time metric, the product of the changes that `record` has measured under this key.
  /// Raw times move with the machine, so two versions of a file are compared by this.
  std::map<std::string, double> time_growth;
  Iterations iterations;
  Profile profile;
  std::optional<Stacks> stacks;
  std::string trace_hash;  ///< Of the trace that the times were measured against.

  /// The stored time by one of clocks(), or null.
  [[nodiscard]] const TimeBaseline* find_clock(std::string_view name) const;
  /// Leaves the probes as every clock's control.
  void drop_replay();

  void validate() const;
  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field("case", self.id);
    field("binary", self.binary);
    field.sparse("cases_in_test", self.cases_in_test, Rule::kPositive);
    field("recorded", self.recorded);
    field.sparse("build", self.build);
    field.sparse("libtorch", self.libtorch);
    field("inputs", self.inputs);
    field.sparse("reason", self.reason);
    field.sparse("advisory", self.advisory);
    field.sparse("limits", self.limits);
    field("environment", self.environment);
    field("settings", self.settings);
    field("memory", self.memory);
    field.sparse("fills_cache", self.fills_cache);
    field("work", self.work);
    field("time", self.time);
    field("host_time", self.host_time);
    field("kernel_time", self.kernel_time);
    field("calls", self.call_summary);
    field("costs", self.costs);
    field("graph_nodes", self.graph_nodes, Rule::kNonNegative);
    field("kernels", self.kernels, Rule::kNonNegative);
    field("gpu_clock_mhz", self.gpu_clock_mhz, Rule::kPositive);
    field.sparse("own_wait_share", self.own_wait_share, Rule::kNonNegative);
    field.sparse("time_growth", self.time_growth, Rule::kPositive);
    field("iterations", self.iterations, Rule::kPositive);
    field("profile", self.profile, Rule::kNonNegative);
    field("stacks", self.stacks);
    field("trace_hash", self.trace_hash);
    field("trace", self.trace);
  }
};

/// How much longer the step takes in `now` than in `before`, by one of clocks().
/// With no `before`, that is since the first baseline that `record` held it against.
double time_ratio(const Baseline* before, const Baseline& now, const std::string& clock);

struct StoredBaseline : Baseline {
  std::filesystem::path path;
  bool local = false;
};
using BaselinePtr = std::shared_ptr<const StoredBaseline>;

}  // namespace perfgate
