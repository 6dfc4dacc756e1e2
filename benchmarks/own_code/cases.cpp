#include <perfgate/core.h>

#include "steps.h"

namespace own_code {
namespace {

class Case : public testing::Test {
 public:
  explicit Case(Workload workload) : workload_(workload) {}

 private:
  // As in an operator case, a single operator is what is under test, and so is not replayed.
  void TestBody() override {
    EXPECT_NO_REGRESSION(workload_.make(), {.threads = workload_.threads,
                                            .replay = workload_.name != std::string("operator")});
  }

  Workload workload_;
};

[[maybe_unused]] const bool kRegistered = [] {
  for (const auto& [suite, all] :
       {std::pair("Own", workloads()), {"Long", long_workloads()}, {"Fault", faulty_workloads()}}) {
    for (const Workload& workload : all) {
      testing::RegisterTest(suite, workload.name, nullptr, nullptr, __FILE__, __LINE__,
                            [workload] { return new Case(workload); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace own_code
