#pragma once

#include <gtest/gtest.h>

#include "judge/judge.h"
#include "support/judging.h"

namespace perfgate {

/// Starts with a process that sees just what the baseline has.
class JudgeTest : public testing::Test {
 protected:
  JudgeTest() {
    static_cast<Baseline&>(*stored) = sample_baseline();
    today = static_cast<const Counts&>(*stored);
  }

  /// Repeats that process until the verdict is settled.
  CaseResult run() {
    Process process = process_of(today, timings);
    process.profile = profile;
    return judge_repeating(evidence_of(today, reference, policy), process);
  }

  std::string failures() { return failures_of(run()); }

  void add_twin(double stored_ns, double now_ns) {
    stored->time.series_ns[series::kTwin] = stored_ns;
    timings.rounds[series::kTwin].assign(timings.rounds[series::kCase].size(), now_ns);
  }

  std::shared_ptr<StoredBaseline> stored = std::make_shared<StoredBaseline>();
  Baselines reference{stored};
  Counts today;
  Timings timings{steady_rounds()};
  Profile profile;
  Policy policy;
};

}  // namespace perfgate
