#include "sources/gtest/worker_listener.h"

#include <cstdlib>

#include "io/text.h"
#include "libtorch/exceptions.h"
#include "libtorch/runtime.h"
#include "measure/host.h"
#include "measure/own_code.h"
#include "sources/gtest/build_info.h"
#include "sources/gtest/case_server.h"
#include "sources/gtest/page_mover.h"

namespace perfgate {

std::vector<std::string> list_tests(const testing::UnitTest& program, bool only_selected) {
  std::vector<std::string> names;
  for (int suite_index = 0; suite_index < program.total_test_suite_count(); ++suite_index) {
    const testing::TestSuite& suite = *program.GetTestSuite(suite_index);
    for (int index = 0; index < suite.total_test_count(); ++index) {
      const testing::TestInfo& test = *suite.GetTestInfo(index);
      if (test.should_run() || !only_selected) {
        names.push_back(fmt::format("{}.{}", suite.name(), test.name()));
      }
    }
  }
  return names;
}

void WorkerListener::OnTestProgramStart(const testing::UnitTest& program) {
  if (is_plain_process()) {
    plain_.emplace();
    receive_or_exit(channel_);  // That which woke it.
  }
  Hello hello;
  hello.runs_plain = true;
  try {
    device_ = open_device(device());
    hello.environment = describe_environment(*device_);
    hello.environment.build_type =
        perfgate_build_type != nullptr ? perfgate_build_type() : PERFGATE_BUILD_TYPE;
    hello.device_id = device_->id();
    hello.baselines = perfgate_baselines_folder != nullptr ? perfgate_baselines_folder() : "";
    hello.selected = list_tests(program, /*only_selected=*/true);
    hello.code = list_loaded_code();
    send_message(channel_, hello);
  } catch (...) {
    send_message(channel_, Failure{current_exception_text()});
    std::_Exit(EXIT_FAILURE);
  }
  // The orchestrator says to proceed once it has the device to itself.
  Message request = receive_or_exit(channel_);
  for (; std::holds_alternative<ListTests>(request); request = receive_or_exit(channel_)) {
    hello.tests = list_tests(program, /*only_selected=*/false);
    send_message(channel_, hello);
  }
  PageMover::mark_start();
  shift_heap(std::get<Proceed>(request).layout);
  make_current(device());
  set_thread_count(1);
  seed_generators();  // Each test is seeded too, but SetUpTestSuite() comes before that.
  if (plain_) {
    plain_->resident.emplace(hello.code);
  } else {
    device_->set_counting(true);
  }
}

void WorkerListener::serve(const CaseInfo& info, const detail::StepLoop& loop,
                           const Options& options) {
  if (outcome_.failure || outcome_.skip_reason) {
    return;  // A test that has already failed or skipped itself is not worth measuring.
  }
  set_thread_count(std::max(options.threads, 1));
  send_message(channel_, info);
  serve_case(channel_, *device_, device(), loop, options, outcome_, plain_);
}

void WorkerListener::OnTestPartResult(const testing::TestPartResult& part) {
  if (part.failed() && !outcome_.failure) {
    outcome_.failure =
        part.file_name() == nullptr
            ? part.summary()
            : fmt::format("{}:{}: {}", part.file_name(), part.line_number(), part.summary());
  } else if (part.skipped()) {
    outcome_.skip_reason = join(split(part.summary(), '\n'), " ");
    if (outcome_.skip_reason->empty()) {
      outcome_.skip_reason = "no reason given";
    }
  }
}

void WorkerListener::OnTestProgramEnd(const testing::UnitTest& /*program*/) {
  device_.reset();  // CUDA is gone by the time that listeners are destroyed.
  send_message(channel_, outcome_);
}

}  // namespace perfgate
