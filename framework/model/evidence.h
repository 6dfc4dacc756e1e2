#pragma once

// All that one case's verdict rests on. It is stored as it is, and holds no more of a user's data
// than a baseline does: no path, no trace and no error's text.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/policy.h"
#include "model/reference.h"

namespace perfgate {

/// What one fresh process measured.
struct Process {
  /// These two are absent unless it was *watched*: it counted and timed its first calls one by one.
  std::optional<Memory> memory{};
  std::optional<CallTimes> calls{};
  bool fills_cache = false;   ///< As in Counts,
  bool is_cut_short = false;  ///< and this too.
  bool is_moved = false;      ///< It ran a copy of the code that lay elsewhere, as its partner did.
  Work work{};
  Timings controlled{};  ///< In turn with its replay and the probes. A later pair may lack it.
  Timings paired{};      ///< In turn with a process of the other build.
  /// Taken just after the `controlled` times, if the step is bound by memory.
  std::vector<double> cache_curve_ns{};
  Profile profile{};                     ///< Taken once the case looks slower.
  std::optional<Footprint> footprint{};  ///< That of a plain process which ran just after it.

  /// The first of the two that it has. A step that leaks much has neither.
  [[nodiscard]] const Timings& timings() const {
    return controlled.rounds.empty() ? paired : controlled;
  }
  /// Whether its threads had to share a core in most of the rounds that decide its time.
  [[nodiscard]] bool is_starved() const {
    const Timings& deciding = paired.rounds.empty() ? controlled : paired;
    const auto rounds = deciding.rounds.find(series::kCase);
    return rounds != deciding.rounds.end() &&
           2 * deciding.starved_rounds > std::ssize(rounds->second);
  }

  void validate() const;
  static void fields(auto& self, auto& field) {
    field("memory", self.memory);
    field("calls", self.calls);
    field.sparse("fills_cache", self.fills_cache);
    field.sparse("cut_short", self.is_cut_short);
    field.sparse("moved", self.is_moved);
    field("work", self.work);
    field.sparse("controlled", self.controlled);
    field.sparse("paired", self.paired);
    field.sparse("cache_curve_ns", self.cache_curve_ns, Rule::kPositive);
    field.sparse("profile", self.profile, Rule::kNonNegative);
    field("footprint", self.footprint);
  }
};
using Processes = std::span<const Process>;

/// How far a branch has raised one metric's reference, with a reason.
struct Allowance {
  double factor = 1;
  double amount = 0;
  double least = 0;

  [[nodiscard]] double raise(double reference) const {
    return std::max({reference * factor, reference + amount, least});
  }

  bool operator==(const Allowance&) const = default;
  static void fields(auto& self, auto& field) {
    field("factor", self.factor, Rule::kPositive);
    field("amount", self.amount, Rule::kNonNegative);
    field("least", self.least, Rule::kNonNegative);
  }
};

struct Acceptance {
  /// By metric. That of `mean_time` is for its stalls alone: it raises one plus their share. That
  /// of `cpu_time` raises the busy cores.
  std::map<std::string, Allowance> metrics{};
  std::string reason{};

  /// Raises a reference value by what has been accepted of that metric.
  [[nodiscard]] double raise(const std::string& metric_name, double value) const {
    const auto found = metrics.find(metric_name);
    return found == metrics.end() ? value : found->second.raise(value);
  }

  bool operator==(const Acceptance&) const = default;
  static void fields(auto& self, auto& field) {
    field("metrics", self.metrics);
    field("reason", self.reason);
  }
};

/// What decides the time.
enum class Against : std::uint8_t {
  kStoredTimes,
  kPairs,      ///< The build behind the baseline. The stored times are its backstop.
  kItself,     ///< Nothing, since the case is that very build. The stored times are its backstop.
  kBaseBuild,  ///< Another build, which is the reference of every other metric too.
};
std::string to_text(Against against);
void from_text(std::string_view text, Against& against);

struct Evidence {
  static constexpr std::int64_t kSchemaVersion = 1;
  static constexpr std::int64_t kMostProcesses = 96;

  std::int64_t schema_version = kSchemaVersion;
  CaseInfo info{};
  std::string binary{};       ///< Its file name.
  std::string environment{};  ///< Its key.
  Policy policy{};
  Against against = Against::kStoredTimes;
  std::string other_build{};  ///< What to call it, for kPairs.
  /// Stored times were tried first, with most of the case's share of false alarms.
  bool is_second_try = false;
  Reference reference{};  ///< Against a base build, only its outline.
  Acceptance accepted{};
  Outline outline{};  ///< Of today's first process.
  std::vector<Process> processes{};
  std::vector<Process> others{};  ///< The other build's, if there is one: one for each of today's.

  void validate() const;
  static void fields(auto& self, auto& field) {
    field("schema_version", self.schema_version);
    field("evidence_of", self.info);
    field("binary", self.binary);
    field("environment", self.environment);
    field("policy", self.policy);
    field("against", self.against);
    field.sparse("other_build", self.other_build);
    field.sparse("second_try", self.is_second_try);
    field("reference", self.reference);
    field.sparse("accepted", self.accepted);
    field("outline", self.outline);
    field("processes", self.processes);
    field("others", self.others);
  }
};

}  // namespace perfgate
