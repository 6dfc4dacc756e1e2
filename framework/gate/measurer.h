#pragma once

// Starts one fresh process after another, alone or in pairs, until the judge has a verdict.

#include <functional>
#include <optional>

#include "gate/case_runner.h"
#include "gate/sampling.h"
#include "judge/judge.h"

namespace perfgate {

/// Throws an Error unless the other build's first process ran the code and read the files that it
/// should.
using Verify = std::function<void(const Hello& hello, const Counts& its, const Counts& candidate)>;

struct Measured {
  Evidence evidence;
  Judgement judgement{};
  Counts first{};        ///< Of today's first process.
  Counts other_first{};  ///< Of the other build's, if there is one.
};

/// The evidence of a case before its first process.
Evidence blank_evidence(const CaseRunner& runner, const Policy& policy);
/// Adds what its first process has found the step to do.
void outline_step(const Counts& first, Evidence& evidence);

/// Gives `result` a verdict on the same case, and keeps what it has that no judgement knows of.
void take_verdict(CaseResult verdict, CaseResult& result);

/// Where --evidence-dir has the case's evidence go, or empty. Throws an Error if it cannot go
/// there.
std::filesystem::path evidence_path(const CaseRunner& runner);
void keep_evidence(const CaseRunner& runner, const Evidence& evidence, Verdict verdict);

class Measurer {
 public:
  /// `injected` is for calibration.
  Measurer(CaseRunner& runner, Baselines stored, const Slowdown& injected = {});

  /// `evidence` is blank, but says what it is held against. `other` is that build, if any.
  Measured run(Evidence evidence, CaseRunner* other = nullptr, const Verify& verify = {});
  /// What it has met on the way.
  [[nodiscard]] Remarks notes() const;

 private:
  void add_process(const Judgement& so_far, CaseRunner* other, const Verify& verify,
                   Measured& measured);
  [[nodiscard]] bool can_time(const CaseRunner& other, const Counts& its, const Evidence& evidence);
  Timings time_against_controls(std::unique_ptr<Worker>& worker, double share,
                                const std::function<void()>& count_again);

  CaseRunner* runner_;
  Baselines stored_;
  Slowdown injected_;
  std::optional<Remark> replay_failure_;
  std::optional<Remark> slow_setup_;
  std::optional<Remark> base_leak_;
};

}  // namespace perfgate
