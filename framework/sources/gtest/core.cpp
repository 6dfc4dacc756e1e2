#include <perfgate/core.h>

#include "gate/settings.h"
#include "io/text.h"
#include "libtorch/cpu_device.h"
#include "libtorch/runtime.h"
#include "measure/host.h"
#include "sources/gtest/direct_run.h"
#include "sources/gtest/teardown.h"
#include "sources/gtest/worker_listener.h"

namespace perfgate {
namespace {

/// perfgate's part in a GoogleTest program. It joins during static initialisation, so that any
/// main() will do.
class Plugin : public testing::EmptyTestEventListener {
 public:
  static Plugin* install() {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    auto* const plugin = new Plugin();  // GoogleTest owns its listeners.
    if (auto channel = Channel::inherit(kWorkerVariable)) {
      is_plain_process() ? keep_cpu_allocator() : apply_allocator_policy(/*shift_now=*/false);
      plugin->worker = new WorkerListener(*std::move(channel));
      listeners.Append(plugin->worker);
    }
    listeners.Append(plugin);
    return plugin;
  }

  void OnTestProgramStart(const testing::UnitTest& program) override {
    try {
      if (worker == nullptr && device().is_cuda()) {
        // A negative count repeats for ever.
        direct.measure_ahead(list_tests(program, /*only_selected=*/true),
                             GTEST_FLAG_GET(repeat) < 0 ? 1 : GTEST_FLAG_GET(repeat));
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each case then reports it.
    }
  }

  void OnTestStart(const testing::TestInfo& /*test*/) override {
    seed_generators();
    direct.begin_test();
  }

  void OnTestEnd(const testing::TestInfo& test) override {
    if (worker == nullptr) {
      direct.end_test(test);
    }
  }

  void OnTestIterationEnd(const testing::UnitTest& /*program*/, int /*iteration*/) override {
    direct.finish();
  }

  WorkerListener* worker = nullptr;
  DirectRun direct;
};

Plugin* const kPlugin = Plugin::install();

CaseInfo describe_case(const testing::TestInfo& test, const Options& options) {
  CaseInfo info{
      .id = {fmt::format("{}.{}", test.test_suite_name(), test.name()), options.label, {}},
      .limits = {options.threshold_percent, options.memory_threshold_percent,
                 static_cast<std::int64_t>(
                     std::min<std::uint64_t>(options.leak_limit_bytes, INT64_MAX)),
                 options.max_overhead},
      .threads = options.threads,
      .replay = options.replay,
      .budget_seconds = options.budget_seconds,
      .timeout_seconds = options.timeout_seconds,
      .advisory = options.advisory,
      .has_twin = static_cast<bool>(options.twin),
      .items = options.items,
      .bytes = options.bytes};
  for (const Param& param : options.params) {
    info.id.params[param.name] = param.value;
  }
  if (options.threads != 1) {
    info.id.params["perfgate.threads"] = fmt::to_string(options.threads);
  }
  if (options.flush_l2) {
    info.id.params["perfgate.flush_l2"] = "true";
  }
  return info;
}

}  // namespace

c10::Device device() {
  static const c10::Device kDevice = select_device(settings_from_environment().device);
  return kDevice;
}

void detail::run_case(const char* file, int line, const StepLoop& loop, const Options& options) {
  const testing::TestInfo* const test = testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr) {
    ADD_FAILURE_AT(file, line) << "EXPECT_NO_REGRESSION works only inside a test";
    return;
  }
  const CaseInfo info = describe_case(*test, options);
  try {
    info.check_options();
  } catch (const std::exception& error) {
    ADD_FAILURE_AT(file, line) << error.what();
    return;
  }
  if (kPlugin->worker != nullptr) {
    skip_teardown_of_libraries();
    kPlugin->worker->serve(info, loop, options);
  } else if (testing::internal::InDeathTestChild() || kPlugin->direct.report(info.id, file, line)) {
    // A death test's child runs the test again up to its statement, and must measure nothing.
    if (options.before_each) {
      options.before_each();
    }
    loop(1);
  }
}

}  // namespace perfgate
