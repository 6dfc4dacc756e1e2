#include <perfgate/core.h>

#include "io/text.h"
#include "sources/gtest/direct_run.h"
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
    if (auto session = Session::join()) {
      plugin->worker = new WorkerListener(std::move(session));
      listeners.Append(plugin->worker);
    }
    listeners.Append(plugin);
    return plugin;
  }

  void OnTestProgramStart(const testing::UnitTest& program) override {
    try {
      if (worker == nullptr && adapter().is_on_gpu()) {
        // A negative count repeats for ever.
        direct.measure_ahead(list_tests(program, /*only_selected=*/true),
                             GTEST_FLAG_GET(repeat) < 0 ? 1 : GTEST_FLAG_GET(repeat));
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each case then reports it.
    }
  }

  void OnTestStart(const testing::TestInfo& /*test*/) override {
    adapter().seed();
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

}  // namespace

void detail::run_case(const char* file, int line, const StepLoop& loop, const Options& options) {
  const testing::TestInfo* const test = testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr) {
    ADD_FAILURE_AT(file, line) << "EXPECT_NO_REGRESSION works only inside a test";
    return;
  }
  CaseInfo info;
  try {
    info = describe_case(fmt::format("{}.{}", test->test_suite_name(), test->name()), options);
  } catch (const std::exception& error) {
    ADD_FAILURE_AT(file, line) << error.what();
    return;
  }
  if (kPlugin->worker != nullptr) {
    kPlugin->worker->session().serve(info, loop, options);
  } else if (testing::internal::InDeathTestChild() || kPlugin->direct.report(info.id, file, line)) {
    // A death test's child runs the test again up to its statement, and must measure nothing.
    if (options.before_each) {
      options.before_each();
    }
    loop(1);
  }
}

}  // namespace perfgate
