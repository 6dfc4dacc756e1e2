#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gate/worker.h"
#include "model/result.h"

namespace perfgate {

struct Pair {
  std::unique_ptr<Worker> base;
  std::unique_ptr<Worker> candidate;
};

/// Brings up fresh processes for one case. Each process measures that case alone, and passes by
/// any others in its test.
class CaseRunner {
 public:
  [[nodiscard]] const TestRef& test() const;
  [[nodiscard]] const CaseInfo& info() const { return info_; }
  [[nodiscard]] const Hello& hello() const;
  [[nodiscard]] const Settings& settings() const;
  /// Has progress name the `number` of the process or pair that is under way, counting from one.
  void show_process(std::size_t number) const;
  /// A result with the case's names filled in.
  [[nodiscard]] CaseResult blank_result() const;

  /// A worker that stands at the case. The first call also writes its trace, if that is wanted.
  std::unique_ptr<Worker> start();
  /// The same case in a reference build, whose every error is a ReferenceFailure.
  [[nodiscard]] CaseRunner in_build(const std::filesystem::path& binary,
                                    const std::vector<std::string>& variables = {}) const;
  /// The same case, run from those copies of this build's code.
  [[nodiscard]] CaseRunner with_code(const MovedCode& moved) const;
  /// A worker of `base` and one of this, both at the case and with their heaps laid out alike.
  /// `number` counts the pairs.
  Pair start_beside(CaseRunner& base, std::size_t number);
  /// Has a plain process load its libraries meanwhile, for the next run_plain().
  void expect_plain();
  /// Runs one to its end, so no other process of the test may be live. Empty if the binary or the
  /// settings have none.
  std::optional<Footprint> run_plain(const PlainPlan& plan);
  void drop_plain() { plain_.reset(); }
  /// Whether the process that found the case is still waiting there.
  [[nodiscard]] bool has_live_worker() const { return first_ != nullptr; }
  /// How long the latest process took to reach the case, and a plain one after it.
  [[nodiscard]] double setup_seconds() const { return setup_seconds_; }
  /// Empty unless the set-up is most of what the case costs.
  [[nodiscard]] std::optional<Remark> find_slow_setup(double process_seconds) const;
  /// Runs the rest of the test, and throws an Error if that fails.
  void finish(Worker& worker, bool run_step = false);
  /// Lets the process that found the case run on, without measuring.
  void pass_by();

 private:
  friend class TestRunner;
  struct Shared;
  CaseRunner(std::shared_ptr<Shared> shared, CaseInfo info, std::unique_ptr<Worker> first);
  [[nodiscard]] CaseRunner in_test(TestRef test) const;
  std::unique_ptr<Worker> reach_case();
  std::unique_ptr<Worker> reach_case(std::unique_ptr<Worker> spawned);
  void write_trace_once();

  std::shared_ptr<Shared> shared_;
  CaseInfo info_;
  std::unique_ptr<Worker> first_;
  std::unique_ptr<Worker> plain_;
  double setup_seconds_;
  bool traced_ = false;
};

/// Finds a test's cases, which are known only by running it.
class TestRunner {
 public:
  TestRunner(Launcher& launcher, TestRef test);

  /// The next case, or nothing when there are no more. Throws an Error if the test fails outside
  /// any case.
  std::optional<CaseRunner> next();
  /// Later processes will not call this case's step in passing.
  void mark_broken(const CaseId& id);
  void mark_skipped(const std::string& reason);

  [[nodiscard]] Launcher& launcher() const;
  [[nodiscard]] const TestRef& test() const;
  /// These two are valid once next() has returned.
  [[nodiscard]] const Hello& hello() const;
  [[nodiscard]] const std::optional<std::string>& skip_reason() const;
  /// A result that stands for the test as a whole.
  [[nodiscard]] CaseResult blank_result() const;

 private:
  std::shared_ptr<CaseRunner::Shared> shared_;
  std::vector<CaseId> visited_;
};

/// Runs `action` and adds the time it takes to the result. If it throws, the result is an error,
/// or a skip.
void guard(CaseResult& result, const std::function<void()>& action);

/// Calls `visit` for each case of a test, and gives its results. One failing case does not stop the
/// others. A test that skips itself, or fails outside its cases, gets a result of its own; an
/// ordinary test that passes gets none.
std::vector<CaseResult> for_each_case(TestRunner& test,
                                      const std::function<void(CaseRunner&, CaseResult&)>& visit);

}  // namespace perfgate
