#include "gate/case_runner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/system.h"
#include "io/text.h"
#include "store/store.h"

namespace perfgate {
namespace {

constexpr double kSlowSetupSeconds = 2;
/// Beside another process, one gets this long to reach its case, and this many times its set-up.
constexpr double kPatienceSeconds = 15;
constexpr double kPatienceSetups = 4;

bool holds(const std::vector<CaseId>& ids, const CaseId& id) {
  return std::ranges::find(ids, id) != ids.end();
}

}  // namespace

/// What the processes of one test have shown so far.
struct CaseRunner::Shared {
  Launcher* launcher = nullptr;
  TestRef test;
  Hello hello;
  std::vector<CaseId> broken;
  /// Set once a process has run the test to its end.
  std::optional<std::vector<CaseId>> all_cases;
  std::optional<std::string> skip_reason;
  /// The cases that the current process has reached.
  std::vector<CaseId> reached;

  /// Of the process that progress names. A test's builds share it.
  std::shared_ptr<std::size_t> shown_number = std::make_shared<std::size_t>(0);

  double started_at = 0;
  bool has_begun = false;  ///< The latest process got as far as its test.

  std::unique_ptr<Worker> start(std::unique_ptr<Worker> spawned) {
    reached.clear();
    has_begun = false;
    spawned->show_stages([&progress = launcher->progress(), number = shown_number](
                             const std::string& title, const char* stage) {
      progress.show_stage(title,
                          *number == 0 ? stage : fmt::format("{}, process {}", stage, *number));
    });
    auto worker = launcher->start(std::move(spawned));
    started_at = steady_seconds();  // The wait for the device is no part of the set-up.
    hello = worker->hello();
    has_begun = true;
    return worker;
  }

  /// Null if the settings have none.
  [[nodiscard]] std::unique_ptr<Worker> spawn_plain() const {
    TestRef plain = test;
    plain.is_plain = true;
    return launcher->settings().without.process ? nullptr : launcher->spawn(plain);
  }

  /// Runs on to the first case that is `wanted`, or else to the end of the test.
  std::optional<CaseInfo> seek(Worker& worker, const std::function<bool(const CaseId&)>& wanted,
                               bool run_step = false) {
    while (auto info = worker.advance(run_step)) {
      if (holds(reached, info->id)) {
        throw Error("the test measures " + one_line(case_name(info->id)) +
                    " twice; give each measurement its own Options::label");
      }
      reached.push_back(info->id);
      if (wanted(info->id)) {
        return info;
      }
      run_step = !holds(broken, info->id);
    }
    all_cases = reached;
    skip_reason = worker.skip_reason();
    return std::nullopt;
  }

  [[nodiscard]] CaseResult blank_result(const std::string& name) const {
    const Settings& settings = launcher->settings();
    return {.name = name,
            .test = test.name,
            .binary = test.binary.filename(),
            .environment = hello.device_id.empty() ? "" : environment_key(hello.environment),
            .strict = settings.strict,
            .reproduce = spell_command(settings, "check", {test.binary}, test.name)};
  }
};

CaseRunner::CaseRunner(std::shared_ptr<Shared> shared, CaseInfo info, std::unique_ptr<Worker> first)
    : shared_(std::move(shared)),
      info_(std::move(info)),
      first_(std::move(first)),
      setup_seconds_(steady_seconds() - shared_->started_at) {}

const TestRef& CaseRunner::test() const { return shared_->test; }
const Hello& CaseRunner::hello() const { return shared_->hello; }
const Settings& CaseRunner::settings() const { return shared_->launcher->settings(); }

void CaseRunner::show_process(std::size_t number) const { *shared_->shown_number = number; }

CaseResult CaseRunner::blank_result() const {
  const CaseResult of_test = shared_->blank_result("");
  CaseResult result = result_for(info_, of_test.binary, of_test.environment);
  result.strict = of_test.strict;
  result.reproduce = of_test.reproduce;
  if (const std::string off = settings().without.names(); !off.empty()) {
    result.notes.push_back({Remark::kMetersOff, {off}});
  }
  return result;
}

std::optional<Remark> CaseRunner::find_slow_setup(double process_seconds) const {
  if (setup_seconds() < std::max(kSlowSetupSeconds, process_seconds / 2)) {
    return std::nullopt;
  }
  return Remark{Remark::kSlowSetup, {}, {setup_seconds() * 1e9, process_seconds * 1e9}};
}

void CaseRunner::write_trace_once() {
  const std::filesystem::path& folder = shared_->launcher->settings().trace_folder;
  if (!folder.empty() && !std::exchange(traced_, true)) {
    // Tracing runs the step, which would spoil a measuring process's first call.
    const auto worker = reach_case();
    worker->write_trace(std::filesystem::absolute(folder) / baseline_file_name(info_.id));
    finish(*worker);
  }
}

std::unique_ptr<Worker> CaseRunner::start() {
  write_trace_once();
  return reach_case();
}

CaseRunner CaseRunner::in_build(const std::filesystem::path& binary,
                                const std::vector<std::string>& variables) const {
  return in_test({binary, test().name, variables, /*is_reference=*/true});
}

CaseRunner CaseRunner::with_code(const MovedCode& moved) const {
  TestRef copy = test();
  copy.moved = &moved;
  return in_test(copy);
}

CaseRunner CaseRunner::in_test(TestRef test) const {
  const auto shared = std::make_shared<Shared>();
  shared->launcher = shared_->launcher;
  shared->test = std::move(test);
  shared->broken = shared_->broken;
  shared->shown_number = shared_->shown_number;
  CaseRunner other(shared, info_, nullptr);
  other.traced_ = true;
  other.setup_seconds_ = setup_seconds_;
  return other;
}

Pair CaseRunner::start_beside(CaseRunner& base, std::size_t number) {
  write_trace_once();
  const Launcher& launcher = *shared_->launcher;
  const double patience = std::round(kPatienceSeconds + kPatienceSetups * base.setup_seconds());
  const bool is_live = has_live_worker();
  // They load their libraries at the same time.
  Pair pair{on_behalf_of_reference(true, [&] { return launcher.spawn(base.test(), patience); }),
            is_live ? std::move(first_) : launcher.spawn(test())};
  pair.base->set_layout(pair.candidate->layout());
  // Whichever is set up first may be given better memory, so they take turns at that.
  const bool base_is_first = !is_live && number % 2 == 1;
  if (base_is_first) {
    pair.base = base.reach_case(std::move(pair.base));
  }
  if (!is_live) {
    pair.candidate = reach_case(std::move(pair.candidate));
  }
  try {
    if (!base_is_first) {
      pair.base = base.reach_case(std::move(pair.base));
    }
  } catch (const Error& error) {
    if (!base.shared_->has_begun) {
      throw;
    }
    throw ReferenceFailure(fmt::format(
        "two processes of this test are live at once, one of each build, and the second did not "
        "reach the case as it does alone. Do both need one lock, port or file? {}",
        error.what()));
  }
  return pair;
}

std::unique_ptr<Worker> CaseRunner::reach_case() {
  return first_ ? std::move(first_) : reach_case(shared_->launcher->spawn(test()));
}

std::unique_ptr<Worker> CaseRunner::reach_case(std::unique_ptr<Worker> spawned) {
  return on_behalf_of_reference(test().is_reference, [&] {
    auto worker = shared_->start(std::move(spawned));
    if (!shared_->seek(*worker, [&](const CaseId& id) { return id == info_.id; })) {
      throw Error(
          "a fresh process did not reach this case; its label and parameters must be the same "
          "in every run");
    }
    setup_seconds_ = steady_seconds() - shared_->started_at;
    return worker;
  });
}

void CaseRunner::finish(Worker& worker, bool run_step) {
  // With several cases, the rest of the test is the later ones' to answer for.
  const auto is_later_case = [](const CaseId& /*id*/) { return true; };
  on_behalf_of_reference(test().is_reference,
                         [&] { shared_->seek(worker, is_later_case, run_step); });
}

void CaseRunner::expect_plain() {
  if (!plain_ && hello().runs_plain) {
    plain_ = shared_->spawn_plain();
  }
}

std::optional<Footprint> CaseRunner::run_plain(const PlainPlan& plan) {
  expect_plain();
  if (!plain_) {
    return std::nullopt;
  }
  try {
    const double earlier_setup = setup_seconds_;
    const std::unique_ptr<Worker> worker = reach_case(std::move(plain_));
    setup_seconds_ += earlier_setup;
    const Footprint footprint = worker->run_plain(plan);
    finish(*worker);
    return footprint;
  } catch (const StepSkipped&) {
    throw;
  } catch (const Error& error) {
    throw Error(
        fmt::format("in a plain process, which --without process leaves out: {}", error.what()));
  }
}

void CaseRunner::pass_by() {
  drop_plain();
  finish(*reach_case(), /*run_step=*/true);
}

TestRunner::TestRunner(Launcher& launcher, TestRef test)
    : shared_(std::make_shared<CaseRunner::Shared>()) {
  shared_->launcher = &launcher;
  shared_->test = std::move(test);
}

std::optional<CaseRunner> TestRunner::next() {
  const auto is_new = [&](const CaseId& id) { return !holds(visited_, id); };
  if (shared_->all_cases && std::ranges::none_of(*shared_->all_cases, is_new)) {
    return std::nullopt;
  }
  auto worker = shared_->launcher->spawn(shared_->test);
  auto plain = shared_->spawn_plain();  // They load their libraries at the same time.
  worker = shared_->start(std::move(worker));
  auto info = shared_->seek(*worker, is_new);
  if (!info) {
    return std::nullopt;
  }
  visited_.push_back(info->id);
  CaseRunner runner(shared_, *std::move(info), std::move(worker));
  runner.plain_ = hello().runs_plain ? std::move(plain) : nullptr;
  return runner;
}

void TestRunner::mark_broken(const CaseId& id) { shared_->broken.push_back(id); }
void TestRunner::mark_skipped(const std::string& reason) { shared_->skip_reason = reason; }
Launcher& TestRunner::launcher() const { return *shared_->launcher; }
const TestRef& TestRunner::test() const { return shared_->test; }
const Hello& TestRunner::hello() const { return shared_->hello; }
const std::optional<std::string>& TestRunner::skip_reason() const { return shared_->skip_reason; }
CaseResult TestRunner::blank_result() const { return shared_->blank_result(shared_->test.name); }

void guard(CaseResult& result, const std::function<void()>& action) {
  const double start = steady_seconds();
  try {
    action();
  } catch (const std::exception& error) {
    const bool skipped = dynamic_cast<const StepSkipped*>(&error) != nullptr;
    result.verdict = skipped ? Verdict::kSkipped : Verdict::kError;
    result.message = error.what();
    result.record.clear();
  }
  result.seconds += steady_seconds() - start;
}

std::vector<CaseResult> for_each_case(TestRunner& test,
                                      const std::function<void(CaseRunner&, CaseResult&)>& visit) {
  // Parameters that differ in every process would otherwise give new cases without end.
  constexpr std::size_t kMaxCases = 200;
  std::vector<CaseResult> results;
  while (true) {
    std::optional<CaseRunner> runner;
    CaseResult finding{.verdict = Verdict::kSkipped};
    guard(finding, [&] {
      runner = test.next();
      if (runner && results.size() == kMaxCases) {
        runner.reset();
        throw Error(fmt::format("more than the limit of {} cases in one test", kMaxCases));
      }
    });
    CaseResult result = runner ? runner->blank_result() : test.blank_result();
    result.seconds = finding.seconds;
    if (!runner) {
      // After a case's error, the rest of the test is bound to fail too.
      const bool explained = !results.empty() && results.back().verdict == Verdict::kError;
      if ((finding.verdict == Verdict::kError || test.skip_reason()) && !explained) {
        result.verdict = finding.verdict;
        result.message = test.skip_reason().value_or(finding.message);
        results.push_back(std::move(result));
      }
      return results;
    }
    if (!results.empty() && exit_code(results.back()) != kExitPassed) {
      test.launcher().announce(results.back(), /*more_follow=*/true);
    }
    const CaseId id = runner->info().id;
    guard(result, [&] { visit(*runner, result); });
    if (result.verdict == Verdict::kError) {
      test.mark_broken(id);
    }
    results.push_back(result);
    if (result.verdict == Verdict::kSkipped && !result.message.empty()) {
      test.mark_skipped(result.message);  // GoogleTest skips a test as a whole.
      return results;
    }
  }
}

}  // namespace perfgate
