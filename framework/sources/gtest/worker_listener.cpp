#include "sources/gtest/worker_listener.h"

#include "io/text.h"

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

void WorkerListener::OnTestPartResult(const testing::TestPartResult& part) {
  if (part.failed()) {
    session_->fail(part.file_name() == nullptr ? part.summary()
                                               : fmt::format("{}:{}: {}", part.file_name(),
                                                             part.line_number(), part.summary()));
  } else if (part.skipped()) {
    session_->skip(part.summary());
  }
}

}  // namespace perfgate
