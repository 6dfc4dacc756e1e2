#pragma once

#include "gate/measurer.h"

namespace perfgate {

/// Gathers the processes of one new baseline.
class BaselineBuilder {
 public:
  /// It makes as many calls as the `stored` did. `spent_seconds` is what the case has taken of its
  /// budget.
  BaselineBuilder(CaseRunner runner, const Policy& policy, const Baselines& stored = Baselines(),
                  double spent_seconds = 0);

  /// The first one also rehearses the replay. If a replay fails, it is given up.
  void add_process();
  /// Whether the baseline's own error is small enough, or no more processes are allowed.
  [[nodiscard]] bool complete() const;

  CaseRunner& runner() { return runner_; }
  [[nodiscard]] const Counts& first() const { return first_; }
  /// False for a step that leaks.
  [[nodiscard]] bool is_timed() const;
  /// All of its processes, to be judged against other baselines.
  [[nodiscard]] Evidence evidence_against(const Baselines& stored) const;
  [[nodiscard]] std::optional<Remark> find_slow_setup() const {
    return runner_.find_slow_setup(process_seconds_);
  }
  [[nodiscard]] Baseline build() const;
  /// Why the baseline that it has built is less than it could be, if it is.
  [[nodiscard]] Remarks warnings(const Baseline& built) const;

 private:
  void measure();

  CaseRunner runner_;
  std::int64_t calls_;
  std::int64_t plain_calls_;
  double seconds_;
  double process_seconds_ = 0;  ///< What the latest took, with its set-up,
  double full_seconds_ = 0;     ///< and the longest.
  Evidence evidence_;
  Counts first_;
  std::optional<Rehearse> replay_;
  Iterations iterations_;
  std::optional<Remark> replay_failure_;
};

}  // namespace perfgate
