#include "gate/worker.h"

#include <unistd.h>

#include <cmath>
#include <random>

#include "gate/builds/checkout.h"
#include "gate/python.h"
#include "io/system.h"
#include "io/text.h"
#include "report/text_report.h"

namespace perfgate {
namespace {

/// A short --timeout is meant for steps, and must not fail a slow start.
constexpr double kLeastStartSeconds = 60;
/// A rehearsal gets this long, and this many times as long as counting took, which runs the step at
/// least ten times.
constexpr double kRehearsalSeconds = 10;
constexpr double kRehearsalCountings = 10;

std::vector<std::string> worker_variables(const Settings& settings) {
  // ctest hands out the GPUs of a resource file as "id:1,slots:1".
  const std::string allotted = environment_variable("CTEST_RESOURCE_GROUP_0_GPUS");
  if (!allotted.starts_with("id:")) {
    return {"PERFGATE_DEVICE=" + settings.device};
  }
  // The id counts among the GPUs that the job may see.
  std::string gpu = allotted.substr(3, allotted.find(',') - 3);
  const std::string visible = environment_variable("CUDA_VISIBLE_DEVICES");
  if (const auto index = parse_number<std::size_t>(gpu); index && !visible.empty()) {
    const auto gpus = split(visible, ',');
    if (*index >= gpus.size()) {
      throw Error(fmt::format("the resource file names GPU {}, but CUDA_VISIBLE_DEVICES is {}", gpu,
                              visible));
    }
    gpu = gpus[*index];
  }
  return {"PERFGATE_DEVICE=cuda", "CUDA_VISIBLE_DEVICES=" + gpu};
}

Program worker_program(const TestRef& test, const Settings& settings) {
  const auto& [binary, filter, own_variables, is_reference, is_plain, moved] = test;
  if (std::error_code ignored; access(binary.c_str(), is_python(binary) ? R_OK : X_OK) != 0) {
    throw_errno(binary.string() + ": cannot run");
  } else if (!std::filesystem::is_regular_file(binary, ignored)) {
    throw Error(binary.string() + ": cannot run: it is not a file");
  }
  std::vector<std::string> command{binary.has_parent_path() ? binary : "." / binary};
  std::ranges::copy(settings.worker_arguments, std::back_inserter(command));
  command.push_back("--gtest_filter=" + filter);
  if (filter.find_first_of("*?:-") == std::string::npos) {
    command.emplace_back("--gtest_also_run_disabled_tests");  // It was asked for by name.
  }
  std::vector<std::string> variables = worker_variables(settings);
  // If CUPTI is torn down after each trace, that can race with the next one and lose its kernels.
  variables.emplace_back("TEARDOWN_CUPTI=0");
  if (is_plain) {
    variables.push_back(fmt::format("{}=1", kPlainVariable));
  }
  std::ranges::copy(own_variables, std::back_inserter(variables));
  Program program{.command = command,
                  .variables = variables,
                  // GoogleTest also obeys these three of Bazel's.
                  .withheld = {"GTEST_", "PERFGATE_", "TESTBRIDGE_TEST_ONLY=", "XML_OUTPUT_FILE=",
                               "TEST_PREMATURE_EXIT_FILE="},
                  .channel_variable = kWorkerVariable};
  move_into_checkout(program);
  if (moved != nullptr) {
    moved->redirect(program);
  }
  if (is_python(binary)) {
    run_with_python(settings, program);
  }
  return program;
}

struct StageOf {
  const char* operator()(const CallPlan& /*any*/) const { return "watching its first calls"; }
  const char* operator()(const PlainPlan& /*any*/) const { return "running with no meters"; }
  const char* operator()(const Rehearse& /*any*/) const { return "trying its replay"; }
  const char* operator()(const Prepare& /*any*/) const { return "warming up"; }
  const char* operator()(const MovePages& /*any*/) const { return "warming up"; }
  const char* operator()(const SamplePlan& /*any*/) const { return "timing"; }
  const char* operator()(const CacheCurve& /*any*/) const { return "timing the cache"; }
  const char* operator()(const TakeProfile& /*any*/) const { return "profiling its operators"; }
  const char* operator()(const SampleStacks& /*any*/) const { return "sampling its stacks"; }
  const char* operator()(const WriteTrace& /*any*/) const { return "writing its trace"; }
  const char* operator()(const auto& /*other*/) const { return "in its test, outside the step"; }
};

}  // namespace

Worker::Worker(TestRef test, const Settings& settings, std::optional<double> patience)
    : test_(std::move(test)),
      settings_(&settings),
      process_(worker_program(test_, settings)),
      timeout_seconds_(timeout_seconds(settings, {})),
      patience_(patience),
      layout_(std::random_device()()) {}

const Hello& Worker::greet() {
  Message greeting;
  try {
    if (test_.is_plain) {
      send_message(process_.channel(), Wake{});
    }
    greeting = receive(std::max(timeout_seconds_, kLeastStartSeconds));
  } catch (const Error& error) {
    throw Error(fmt::format("{} did not start as a test binary with perf cases: {}",
                            test_.binary.string(), error.what()));
  }
  return hello_ = expect<Hello>(std::move(greeting));
}

Message Worker::receive(double timeout_seconds, const char* if_late) {
  if (patience_ && *patience_ < timeout_seconds) {
    timeout_seconds = *patience_;
    if_late = "far longer than it takes alone";
  }
  const std::optional<Envelope> envelope = process_.receive(timeout_seconds, if_late);
  if (!envelope) {
    process_.fail(describe_exit(process_.wait(timeout_seconds, if_late)) + " and gave no result");
  }
  return read_message(*envelope);
}

void Worker::send(const Message& request) {
  stage_ = std::visit(StageOf{}, request);
  send_message(process_.channel(), request);
}

void Worker::take_turn() {
  patience_.reset();
  if (lock_device_) {
    turn_ = lock_device_();
  }
}

std::optional<CaseInfo> Worker::advance(bool run_step) {
  turn_.reset();
  send(Proceed{run_step, layout_});
  timeout_seconds_ = std::max(timeout_seconds_, timeout_seconds(*settings_, {}));
  Message message = receive(timeout_seconds_);
  if (const auto* const finished = std::get_if<Finished>(&message)) {
    if (finished->failure) {
      throw Error("the test failed: " + *finished->failure);
    }
    if (const int status = process_.wait(timeout_seconds_, "after its test had ended");
        status != 0) {
      process_.fail(describe_exit(status) + " after its test had ended");
    }
    skip_reason_ = finished->skip_reason;
    return std::nullopt;
  }
  auto info = expect<CaseInfo>(std::move(message));
  title_ = case_name(info.id);
  if (settings_->budget_seconds) {
    info.budget_seconds = settings_->budget_seconds;
  }
  timeout_seconds_ = timeout_seconds(*settings_, info);
  return info;
}

Counts Worker::count(CallPlan plan) {
  plan.limit_seconds = timeout_seconds_ / 2;
  plan.heap = !settings_->without.heap;
  plan.resources = !settings_->without.process;
  take_turn();
  const double start = steady_seconds();
  auto counts = ask<Counts>(plan);
  counting_seconds_ = steady_seconds() - start;
  return counts;
}

Timings Worker::sample(const SamplePlan& plan) {
  return plan.kernels && settings_->without.kernels ? Timings{} : ask<Timings>(plan);
}

void Worker::rehearse(const Rehearse& request) {
  const double limit = std::round(kRehearsalSeconds + kRehearsalCountings * counting_seconds_);
  try {
    send(request);
    expect<Rehearse>(receive(std::min(limit, timeout_seconds_), "the limit for a replay"));
  } catch (const Error& error) {
    throw ReplayFailure(error.what());
  }
}

void Launcher::announce(const CaseResult& result, bool more_follow) {
  if (result.verdict == Verdict::kPass || !announced_.emplace(result.binary, result.name).second) {
    return;
  }
  if (!more_follow || exit_code(result) == kExitPassed) {
    say(fmt::format("  {}: {} ({} s)", result.name, to_text(result.verdict),
                    format_fixed(result.seconds, 1)));
    return;
  }
  const std::string text = describe_case(result);
  for (const std::string_view line : split(text, '\n')) {
    say(fmt::format("  {}", line));
  }
}

Hello Launcher::list(const std::filesystem::path& binary) const {
  Worker worker({binary, settings_.filter}, settings_);
  if (const Hello& hello = worker.greet(); first_baselines_.empty()) {
    first_baselines_ = hello.baselines;
  }
  return worker.list_tests();
}

std::unique_ptr<Worker> Launcher::spawn(const TestRef& test, std::optional<double> patience) const {
  return std::make_unique<Worker>(test, settings_, patience);
}

std::unique_ptr<Worker> Launcher::start(std::unique_ptr<Worker> worker) {
  if (const TestRef& test = worker->test(); worker->greet().selected != std::vector{test.name}) {
    throw Error(fmt::format("{} did not select the test {} alone; does its main() set a filter?",
                            test.binary.string(), one_line(test.name)));
  }
  if (const MovedCode* const moved = worker->test().moved) {
    moved->verify(worker->hello().code);
  }
  const std::string& device = worker->hello().device_id;
  const std::filesystem::path file = settings_.lock_folder / ("perfgate-" + device + ".lock");
  if (overlaps_starts_) {
    worker->lock_to_measure([this, file] {
      std::shared_ptr<Descriptor> lock = turn_.lock();  // The two of a pair share one.
      turn_ = lock = lock ? lock : std::make_shared<Descriptor>(lock_path(file));
      return lock;
    });
  } else if (!locks_.contains(device)) {
    locks_.emplace(device, lock_path(file, [&] {
                     say("Waiting for another job to finish with the device " + device);
                   }));
  }
  return worker;
}

}  // namespace perfgate
