#pragma once

#include <cstddef>

#include "gate/case_runner.h"
#include "judge/judge.h"
#include "model/baseline.h"
#include "model/policy.h"

namespace perfgate {

/// Fills in what a baseline holds of each clock.
void fit_times(const std::vector<Timings>& processes, Baseline& baseline);
/// The standard error of the baseline's least precise time, among those that gate.
double largest_error(const Baseline& baseline);

/// Gathers the processes of one new baseline.
class BaselineBuilder {
 public:
  /// `calls` is as for a CallPlan, and `spent_seconds` what the case has taken of its budget.
  BaselineBuilder(CaseRunner runner, const Policy& policy, std::int64_t calls = 0,
                  double spent_seconds = 0)
      : runner_(std::move(runner)), policy_(policy), calls_(calls), seconds_(spent_seconds) {}

  /// The first one also rehearses the replay. If a replay fails, it is given up.
  void add_process();
  /// Whether the baseline's own error is small enough, or no more processes are allowed.
  [[nodiscard]] bool complete() const;

  CaseRunner& runner() { return runner_; }
  [[nodiscard]] const Evidence& evidence() const { return evidence_; }
  [[nodiscard]] std::string describe_slow_setup() const {
    return runner_.describe_slow_setup(process_seconds_);
  }
  /// Why the baseline is less than it could be, if it is.
  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] Baseline build() const;

 private:
  void measure();
  /// Has only the times.
  [[nodiscard]] const Baseline& fitted() const;
  [[nodiscard]] bool precise() const;
  [[nodiscard]] std::string unsteady() const;

  CaseRunner runner_;
  Policy policy_;
  std::int64_t calls_;
  double seconds_;
  double process_seconds_ = 0;  ///< What the latest took, with its set-up.
  Evidence evidence_;
  std::optional<Rehearse> replay_;
  Iterations iterations_;
  std::vector<Profile> profiles_;
  std::string replay_error_;
  mutable std::optional<Baseline> fitted_;
};

}  // namespace perfgate
