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
  /// The case's budget runs from its first process on, over all that this measures and the cause
  /// after it. `injected` is for calibration.
  Measurer(CaseRunner& runner, Baselines stored, const Slowdown& injected = {});

  /// `blank` says what it is held against. `other` is that build, if any.
  Measured run(const Evidence& blank, CaseRunner* other = nullptr, const Verify& verify = {});
  /// For the time that it has taken to build a reference.
  void extend_budget(double seconds) { deadline_ += seconds; }
  /// What it has met on the way.
  [[nodiscard]] Remarks notes() const;

 private:
  /// What one run has gathered, and from where.
  struct Run {
    Measured measured;
    CaseRunner* other = nullptr;
    const Verify* verify = nullptr;
    bool may_hurry = false;
    bool moves = false;
    std::optional<MovedCode> own_code{};
    std::optional<MovedCode> other_code{};
  };
  /// Those that start one process and its partner, which may run moved code.
  struct Runners {
    CaseRunner* own = nullptr;
    CaseRunner* other = nullptr;
  };

  Measured run_once(const Evidence& blank, CaseRunner* other, const Verify& verify, bool may_hurry);
  /// False if there is no code that can be moved.
  bool add_moved_process(const Judgement& so_far, Run& run);
  void add_process(const Judgement& so_far, const Runners& runners, Run& run);
  void count_pair(bool watch, const Run& run, Side& base, Side& own) const;
  void begin_evidence(const Side& base, const Side& own, Run& run) const;
  void add_footprints(const Run& run, Side& base, Side& own);
  [[nodiscard]] bool can_time(const CaseRunner& other, const Counts& its, const Evidence& evidence);
  Iterations prepare_controls(CaseRunner& runner, std::unique_ptr<Worker>& worker, Side& own,
                              Processes earlier);

  CaseRunner* runner_;
  Baselines stored_;
  Slowdown injected_;
  double deadline_;
  std::optional<Remark> replay_failure_;
  std::optional<Remark> slow_setup_;
  std::optional<Remark> base_leak_;
  std::optional<Remark> move_failure_;
};

}  // namespace perfgate
