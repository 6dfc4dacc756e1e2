#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/case_info.h"
#include "model/metrics.h"
#include "model/remark.h"
#include "model/run_context.h"
#include "model/stacks.h"

namespace perfgate {

/// In order of precedence: a case takes the first that any of its metrics has.
enum class Verdict : std::uint8_t {
  kError,
  kRegressed,
  kInconclusive,
  kNoBaseline,
  kImproved,
  kPass,
  kSkipped,
};
std::string to_text(Verdict verdict);
void from_text(std::string_view text, Verdict& verdict);

/// What `record` did to a case's baseline; or that only one side of a run has the case.
enum class Change : std::uint8_t {
  kNone,
  kAdded,
  kUpdated,
  kUnchanged,
  kRefused,
  kPruned,
  kNew,
  kRemoved
};
std::string to_text(Change change);
void from_text(std::string_view text, Change& change);

/// The two rules that a metric's verdict can come from. docs/method.md describes them.
enum class Judged : std::uint8_t { kByNoRule, kByInterval, kByAgreement };
std::string to_text(Judged judged);
void from_text(std::string_view text, Judged& judged);

struct Metric {
  std::string name{};
  Unit unit = Unit::kCount;
  Verdict verdict = Verdict::kNoBaseline;
  bool shown_only = false;  ///< It is no part of the case's verdict.
  std::optional<double> baseline{};
  /// A time is scaled to the machine as it was when the baseline was recorded.
  double current = 0;
  bool at_least = false;  ///< The step has more, which the gate cannot see.
  std::optional<double> ratio{};
  /// The 95% interval on `ratio`; for the overhead, on `current`.
  std::optional<double> low{};
  std::optional<double> high{};
  std::optional<double> threshold{};  ///< A fraction: 0.1 for 10%.
  std::optional<double> limit{};      ///< The case's own bound on `current`.
  Judged rule = Judged::kByNoRule;
  std::optional<double> fails_above{};  ///< What that rule held `current` against.
  /// The smallest slowdown that these measurements would have caught 80% of the time.
  std::optional<double> detectable{};
  /// For a time: what each process read, then and now, on the scale of `baseline` and `current`.
  std::vector<double> baseline_samples{};
  std::vector<double> samples{};
  /// For a time: its baseline's `time_growth`, once that has been recorded again.
  std::optional<double> growth{};

  [[nodiscard]] Gating gating() const { return kind_of(name).gating; }
  /// Whether it is a time from single calls and no control, of a step that could not be timed.
  [[nodiscard]] bool is_rough() const {
    return gating() == Gating::kClock && verdict == Verdict::kInconclusive && !threshold;
  }
  [[nodiscard]] bool fails() const { return verdict == Verdict::kRegressed && !shown_only; }

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("unit", self.unit);
    field("verdict", self.verdict);
    field.sparse("advice", self.shown_only);
    field("baseline", self.baseline);
    field("current", self.current);
    field.sparse("at_least", self.at_least);
    field("ratio", self.ratio);
    field("low", self.low);
    field("high", self.high);
    field("threshold", self.threshold);
    field("limit", self.limit);
    field.sparse("rule", self.rule);
    field("fails_above", self.fails_above);
    field("detectable", self.detectable);
    field.sparse("baseline_samples", self.baseline_samples);
    field.sparse("samples", self.samples);
    field("growth", self.growth, Rule::kPositive);
  }
};

/// How often a step ran one operator at one set of shapes, where that has changed.
struct OperatorChange {
  std::string name{};
  std::int64_t baseline = 0;
  std::int64_t current = 0;

  bool operator==(const OperatorChange&) const = default;
  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("baseline", self.baseline);
    field("current", self.current);
  }
};

/// The step that a case's overhead is measured over, as it ran today.
struct Twin {
  double step_ns = 0;
  double peak_bytes = 0;

  static void fields(auto& self, auto& field) {
    field("step_ns", self.step_ns);
    field("peak_bytes", self.peak_bytes);
  }
};

/// How often the gate got a case right under `perfgate calibrate`.
struct Calibration {
  std::int64_t runs = 0;
  std::int64_t false_alarms = 0;
  std::int64_t inconclusive = 0;
  std::int64_t caught = 0;  ///< Of the runs with a threshold-sized slowdown.
  std::int64_t passed = 0;  ///< Of the same runs. The rest were inconclusive.
  double slowdown = 0;
  double detectable = 0;

  static void fields(auto& self, auto& field) {
    field("runs", self.runs);
    field("false_alarms", self.false_alarms);
    field("inconclusive", self.inconclusive);
    field("caught", self.caught);
    field("passed", self.passed);
    field("slowdown", self.slowdown);
    field("detectable", self.detectable);
  }
};

struct CaseResult {
  std::string name{};
  Verdict verdict = Verdict::kError;
  std::string decided_by{};  ///< The metric that gave that verdict, if one did.
  std::string test{};
  std::string label{};
  std::map<std::string, std::string> params{};
  std::string binary{};
  std::string environment{};  ///< Its key.
  bool strict = false;
  bool has_baseline = false;
  bool ungated = false;   ///< A benchmark's measurement, which was never meant to have a baseline.
  std::string message{};  ///< The error, or the reason for a skip.
  Change change = Change::kNone;
  std::string advisory{};
  std::string reason{};  ///< Why its baseline was accepted.
  std::optional<Remark> control{};
  bool launch_bound = false;  ///< The GPU mostly waited for the host, and no kernel was judged.
  double seconds = 0;
  std::int64_t processes = 0;
  std::optional<double> step_ns{};  ///< As the clock read it today.
  std::vector<Metric> metrics{};
  std::optional<Twin> twin{};
  std::vector<OperatorChange> operators{};  ///< The heaviest first.
  std::int64_t operators_left_out = 0;
  std::vector<FlameBox> stacks{};
  Remarks cause{};  ///< The best first.
  Remarks notes{};
  std::string reproduce{};  ///< Shell commands.
  std::string record{};
  std::optional<Calibration> calibration{};

  [[nodiscard]] const Metric* find(std::string_view metric_name) const;
  [[nodiscard]] bool has_control(Remark::Kind kind) const {
    return control && control->kind == kind;
  }

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("verdict", self.verdict);
    field.sparse("decided_by", self.decided_by);
    field("test", self.test);
    field.sparse("label", self.label);
    field.sparse("params", self.params);
    field("binary", self.binary);
    field("environment", self.environment);
    field("strict", self.strict);
    field("has_baseline", self.has_baseline);
    field.sparse("ungated", self.ungated);
    field.sparse("message", self.message);
    field.sparse("change", self.change);
    field.sparse("advisory", self.advisory);
    field.sparse("reason", self.reason);
    field("control_data", self.control);
    field.sparse("launch_bound", self.launch_bound);
    field("seconds", self.seconds);
    field("processes", self.processes);
    field("step_ns", self.step_ns);
    field("metrics", self.metrics);
    field("twin", self.twin);
    field.sparse("operators", self.operators);
    field.sparse("operators_left_out", self.operators_left_out);
    field.sparse("stacks", self.stacks);
    field.sparse("cause_data", self.cause);
    field.sparse("note_data", self.notes);
    field.sparse("reproduce", self.reproduce);
    field.sparse("record", self.record);
    field("calibration", self.calibration);
  }
};

/// One run, or one shard of it.
struct Results {
  RunContext run{};
  std::vector<CaseResult> cases{};
};

/// A result with only the case's names. `binary` is a file name, and `environment` a key.
CaseResult result_for(const CaseInfo& info, const std::string& binary,
                      const std::string& environment);

/// The first verdict that any gating metric has.
Verdict overall_verdict(const std::vector<Metric>& metrics);

/// Whether it failed a limit in its own options, which no new baseline would change.
bool over_own_limit(const CaseResult& result);

inline constexpr int kExitPassed = 0;
inline constexpr int kExitRegressed = 1;
inline constexpr int kExitError = 2;
inline constexpr int kExitUndecided = 3;  ///< Only when strict.

/// 2 beats 1, which beats 3.
int worst_exit_code(int one, int other);
int exit_code(const CaseResult& result);
int exit_code(const std::vector<CaseResult>& results);
/// Whether a test runner should show the case as skipped: it did not fail, nor was it cleared.
bool counts_as_skipped(const CaseResult& result);

}  // namespace perfgate
