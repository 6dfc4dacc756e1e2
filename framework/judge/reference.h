#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/baseline.h"
#include "model/policy.h"
#include "model/result.h"

namespace perfgate {

/// How a step's time was made up, to explain a change in it.
struct TimeSummary {
  double step_ns = 0;
  std::optional<double> twin_ns{};
  Profile profile{};
  std::optional<Profile> kernels{};
  std::optional<double> gpu_clock_mhz{};
  std::optional<CallSummary> calls{};
  double own_wait_share = 0;
};

/// What a case is held against.
class Reference {
 public:
  virtual ~Reference() = default;

  /// What was counted on the other side, if that applies at `scope`. Otherwise null.
  [[nodiscard]] virtual const Counts* counts(Scope scope) const = 0;
  /// Empty if the other side has no time that applies.
  [[nodiscard]] virtual std::optional<TimeSummary> summary() const = 0;
  /// Adds the metrics of each clock to `result`, and names their control.
  virtual void judge_time(const std::vector<Timings>& processes, const Policy& policy,
                          bool final_test, CaseResult& result) const = 0;
  /// Whether it has an error of its own, which more processes cannot lower.
  [[nodiscard]] virtual bool has_fixed_error() const = 0;
  /// What it means that the backstop has failed.
  [[nodiscard]] virtual const char* explain_backstop() const {
    return "the replay of the stored operators slowed too: look for a replaced kernel, library or "
           "allocator";
  }
};

/// Baselines. Any may be null, and several may be the same.
struct StoredReference final : Reference {
  /// One baseline that applies in full, or none.
  explicit StoredReference(const BaselinePtr& only = nullptr)
      : time(only), memory(only), work(only), nearest(only) {}

  [[nodiscard]] const Counts* counts(Scope scope) const override;
  [[nodiscard]] std::optional<TimeSummary> summary() const override;
  void judge_time(const std::vector<Timings>& processes, const Policy& policy, bool final_test,
                  CaseResult& result) const override;
  [[nodiscard]] bool has_fixed_error() const override { return true; }

  /// The largest part of any of its times that the probes control.
  [[nodiscard]] double probe_share() const;
  /// How many calls its memory was counted over, or 0.
  [[nodiscard]] std::int64_t calls() const;

  BaselinePtr time;
  BaselinePtr memory;
  BaselinePtr work;
  /// The closest for the same kind of device, whether or not anything in it applies.
  BaselinePtr nearest;
  /// Cleared when `time` is from another LibTorch build, whose difference a replay would cancel.
  bool allow_replay = true;
};

/// Another build, which runs in turn with the case.
struct LiveReference final : Reference {
  [[nodiscard]] const Counts* counts(Scope /*scope*/) const override { return &counted; }
  [[nodiscard]] std::optional<TimeSummary> summary() const override;
  void judge_time(const std::vector<Timings>& processes, const Policy& policy, bool final_test,
                  CaseResult& result) const override;
  [[nodiscard]] bool has_fixed_error() const override { return false; }

  Counts counted;
  std::vector<Timings> timings;  ///< One for each of the case's timed processes.
  Profile profile;
  std::optional<CallSummary> calls;
  /// How far the log ratios of pairs may scatter, where there is more to go by than a few of them.
  double likely_spread = 0;
};

/// Baselines, and the build behind them, which runs in turn with the case and decides its time. The
/// stored times are the backstop, since a pair cancels whatever slows both builds. With no pairs,
/// the case is that very build, and its time is unchanged but for what the backstop shows.
struct PairedReference final : Reference {
  /// `baselines` has a time.
  PairedReference(StoredReference baselines, std::string build_name)
      : stored(std::move(baselines)), name(std::move(build_name)) {}

  [[nodiscard]] const Counts* counts(Scope scope) const override { return stored.counts(scope); }
  [[nodiscard]] std::optional<TimeSummary> summary() const override { return stored.summary(); }
  void judge_time(const std::vector<Timings>& processes, const Policy& policy, bool final_test,
                  CaseResult& result) const override;
  [[nodiscard]] bool has_fixed_error() const override { return false; }
  [[nodiscard]] const char* explain_backstop() const override;

  StoredReference stored;
  std::string name;
  std::vector<Timings> own;    ///< The case's side of each pair.
  std::vector<Timings> other;  ///< The other build's.
};

/// Whether stored times are too coarse to catch a slowdown of the threshold reliably.
bool needs_pairs(const StoredReference& reference, const Policy& policy);

}  // namespace perfgate
