// The perf cases of the stories' project. Variables stand in for its source, so that every commit
// can have other cases without a compiler.

#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <dlfcn.h>
#include <perfgate/core.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

class Story : public testing::Test {
  void TestBody() override {
    if (!variable("SKIP").empty()) {
      GTEST_SKIP() << variable("SKIP");
    }
    const at::Tensor input = at::ones({64, 64}, perfgate::device());
    int divisions = std::stoi(variable("WORK")) * 20000;
    std::istringstream files(variable("FACTORS"));
    for (std::string file; files >> file;) {
      int factor = 0;
      ASSERT_TRUE(std::ifstream(file) >> factor);
      divisions *= factor;
    }
    ASSERT_TRUE(variable("PLUGIN").empty() ||
                dlopen(variable("PLUGIN").c_str(), RTLD_NOW) != nullptr);
    const int copies = std::stoi(variable("COPIES"));
    const bool leaks = !variable("LEAK").empty();
    std::vector<at::Tensor> kept;
    const auto step = [&] {
      for (int copy = 0; copy < copies; ++copy) {
        kept.push_back(input.clone());
      }
      kept.push_back(input.neg());
      kept.resize(leaks ? kept.size() : 0);
      double value = 1;
      for (int division = 0; division < divisions; ++division) {
        value = 3 / (1 + value);
      }
      return value;
    };
    EXPECT_NO_REGRESSION(step, {.threshold_percent = std::stod(variable("THRESHOLD")),
                                .replay = false,
                                .budget_seconds = 0.001});
  }
};

const bool kRegistered = [] {
  std::istringstream names(variable("TESTS"));
  for (std::string name; names >> name;) {
    testing::RegisterTest("Story", name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                          [] { return new Story; });
  }
  return true;
}();

}  // namespace
