// The workloads as perfgate cases: Main.<workload>, Kinds.<kind> and Overhead.empty.

#include <perfgate/core.h>

#include <functional>
#include <utility>

#include "workloads/injection.h"
#include "workloads/workload.h"

namespace gate_bench {
namespace {

class StepCase : public testing::Test {
 public:
  explicit StepCase(std::function<Step()> make_step) : make_step_(std::move(make_step)) {}

 private:
  void TestBody() override { EXPECT_NO_REGRESSION(make_step_()); }

  std::function<Step()> make_step_;
};

void register_case(const char* suite, const char* name, const std::function<Step()>& make_step) {
  testing::RegisterTest(suite, name, nullptr, nullptr, __FILE__, __LINE__,
                        [make_step] { return new StepCase(make_step); });
}

[[maybe_unused]] const bool kRegistered = [] {
  // Half have a start-up of their own, since doubling 50 ms is the hardest growth to tell.
  bool slow_start = false;
  for (const Workload& workload : main_suite()) {
    register_case("Main", workload.name, [workload, slow_start] {
      const Injection injection = selected_injection();
      return with_startup(make_injected_step(workload, injection), slow_start, injection);
    });
    slow_start = !slow_start;
  }
  for (const Kind& kind : kinds_suite()) {
    register_case("Kinds", kind.name, [kind] { return kind.make(selected_injection().kind); });
  }
  return true;
}();

TEST(Overhead, empty) {
  EXPECT_NO_REGRESSION([] {}, {.advisory = "only the raw time of an empty step is of interest"});
}

}  // namespace
}  // namespace gate_bench
