#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "gate/builds/moved_code.h"
#include "gate/protocol.h"
#include "gate/settings.h"
#include "io/error.h"
#include "io/progress.h"
#include "model/result.h"
#include "process/supervisor.h"

namespace perfgate {

/// The step has called GTEST_SKIP(), with this reason.
struct StepSkipped : Error {
  using Error::Error;
};

/// A reference build cannot be used. It says nothing of the case, which can do without one.
struct ReferenceFailure : Error {
  using Error::Error;
};

/// Whatever `action` throws becomes a ReferenceFailure, if `is_reference`.
decltype(auto) on_behalf_of_reference(bool is_reference, const auto& action) {
  try {
    return action();
  } catch (const std::exception& error) {
    if (is_reference) {
      throw ReferenceFailure(error.what());
    }
    throw;
  }
}

struct TestRef {
  std::filesystem::path binary;
  std::string name;
  std::vector<std::string> variables{};  ///< As in a Program.
  bool is_reference = false;
  bool is_plain = false;
  const MovedCode* moved = nullptr;  ///< Runs in place of the binary's own code.
};

/// A test binary that runs one test, and measures its cases on request. Any call may throw an
/// Error, after which the worker is of no more use.
class Worker {
 public:
  /// The test's name may be a filter. With `patience`, the binary has only that many seconds to
  /// introduce itself, and for each stretch before it is first counted.
  Worker(TestRef test, const Settings& settings, std::optional<double> patience = {});

  /// Waits for the binary to introduce itself, before any test has begun. It comes before all else.
  const Hello& greet();
  [[nodiscard]] const TestRef& test() const { return test_; }
  [[nodiscard]] const Hello& hello() const { return hello_; }
  [[nodiscard]] const Supervisor& process() const { return process_; }

  /// Where its heap lies. It is random, unless it is set before the first advance().
  [[nodiscard]] std::int64_t layout() const { return layout_; }
  void set_layout(std::int64_t layout) { layout_ = layout; }

  /// It then holds what `lock` gives from its first measurement of a case until it leaves that.
  void lock_to_measure(std::function<std::shared_ptr<Descriptor>()> lock) {
    lock_device_ = std::move(lock);
  }

  /// While it is waited for, `show` is told its case, or else its test, and what it is doing.
  void show_stages(const std::function<void(const std::string&, const char*)>& show) {
    process_.while_receiving([this, show] { show(title_, stage_); });
  }

  /// Leaves the current case, if any, and runs on to the next. Empty at the end of the test.
  std::optional<CaseInfo> advance(bool run_step);
  /// Set once advance() has reached the end of a test that skipped itself.
  [[nodiscard]] const std::optional<std::string>& skip_reason() const { return skip_reason_; }

  /// Before the first advance().
  Hello list_tests() { return ask<Hello>(ListTests{}); }

  Counts count(CallPlan plan);
  /// In place of all other measuring, for a plain worker.
  Footprint run_plain(const PlainPlan& plan) {
    take_turn();
    return ask<Footprint>(plan);
  }
  /// After count(). Throws a ReplayFailure if the trace fails, crashes or takes far longer than the
  /// case.
  void rehearse(const Rehearse& request);
  Iterations prepare(const Prepare& request) { return ask<Prepare>(request).iterations; }
  Timings sample(const SamplePlan& plan);
  /// False once all have been moved.
  bool move_pages() { return ask<MovePages>(MovePages{}).moved; }
  std::vector<double> time_cache_curve() { return ask<CacheCurve>(CacheCurve{}).ns; }
  Profile profile() { return ask<Profile>(TakeProfile{}); }
  Stacks sample_stacks(const SampleStacks& request) {
    take_turn();
    return ask<Stacks>(request);
  }
  void write_trace(const std::filesystem::path& path) { ask<WriteTrace>(WriteTrace{path}); }

 private:
  template <class Answer>
  static Answer expect(Message message) {
    if (const auto* const failure = std::get_if<Failure>(&message)) {
      if (failure->skipped) {
        throw StepSkipped(failure->message);
      }
      if (failure->of_replay) {
        throw ReplayFailure(failure->message);
      }
      throw Error(failure->message);
    }
    if (!std::holds_alternative<Answer>(message)) {
      throw Error("the test binary answered out of turn; does its main() run the tests twice?");
    }
    return std::get<Answer>(std::move(message));
  }

  template <class Answer>
  Answer ask(const Message& request) {
    return on_behalf_of_reference(test_.is_reference, [&] {
      send(request);
      return expect<Answer>(receive(timeout_seconds_));
    });
  }

  void send(const Message& request);
  void take_turn();
  Message receive(
      double timeout_seconds,
      const char* if_late = "raise Options::timeout_seconds or --timeout if it is only slow");

  TestRef test_;
  const Settings* settings_;
  std::function<std::shared_ptr<Descriptor>()> lock_device_;
  std::shared_ptr<Descriptor> turn_;  ///< It outlasts the process.
  Supervisor process_;
  double timeout_seconds_;
  std::optional<double> patience_;
  std::int64_t layout_;
  double counting_seconds_ = 0;
  std::string title_ = test_.name;
  const char* stage_ = "starting";
  Hello hello_;
  std::optional<std::string> skip_reason_;
};

/// Starts workers. From the first one on, it keeps other jobs on this host off their device.
class Launcher {
 public:
  /// `say` shows a line of progress.
  Launcher(Settings settings, std::function<void(const std::string&)> say)
      : settings_(std::move(settings)), say_(std::move(say)) {}

  [[nodiscard]] const Settings& settings() const { return settings_; }
  void say(const std::string& line) const { say_(line); }
  [[nodiscard]] Progress& progress() { return progress_; }
  /// Says how a case has come out, once and unless it has passed. A failure is given in full if
  /// `more_follow`, since the summary may then be long in coming, or never come.
  void announce(const CaseResult& result, bool more_follow);

  /// Asks a binary for its environment and the tests that the filter selects. It runs none.
  [[nodiscard]] Hello list(const std::filesystem::path& binary) const;
  /// The baseline folder that the first binary to be listed was built with.
  [[nodiscard]] const std::string& first_baselines() const { return first_baselines_; }
  /// A spawned worker loads its libraries, and goes no further until it is started.
  [[nodiscard]] std::unique_ptr<Worker> spawn(const TestRef& test,
                                              std::optional<double> patience = {}) const;
  std::unique_ptr<Worker> start(std::unique_ptr<Worker> worker);
  /// Before any is started: they lock their device only while they measure, so that other jobs can
  /// set up and end their processes meanwhile.
  void overlap_starts() { overlaps_starts_ = true; }

 private:
  Settings settings_;
  std::function<void(const std::string&)> say_;
  std::map<std::string, Descriptor> locks_;
  Progress progress_{{1}};
  std::set<std::pair<std::string, std::string>> announced_;  ///< Their binaries and names.
  bool overlaps_starts_ = false;
  std::weak_ptr<Descriptor> turn_;
  mutable std::string first_baselines_;
};

}  // namespace perfgate
