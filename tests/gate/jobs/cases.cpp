// The perf cases of the stories' project. Variables stand in for its source, so that every commit
// can have other cases without a compiler.

#ifndef PERFGATE_WITHOUT_TORCH
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#endif
#include <dlfcn.h>
#include <perfgate/core.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// What a step does with tensors, for the stories that are about those.
std::function<void()> make_tensor_work() {
#ifdef PERFGATE_WITHOUT_TORCH
  return [] {};
#else
  return [input = at::ones({64, 64}, perfgate::device()), copies = std::stoi(variable("COPIES")),
          leaks = !variable("LEAK").empty(), kept = std::vector<at::Tensor>()]() mutable {
    for (int copy = 0; copy < copies; ++copy) {
      kept.push_back(input.clone());
    }
    kept.push_back(input.neg());
    kept.resize(leaks ? kept.size() : 0);
  };
#endif
}

class Story : public testing::Test {
  void TestBody() override {
    if (!variable("SKIP").empty()) {
      GTEST_SKIP() << variable("SKIP");
    }
    const std::function<void()> tensor_work = make_tensor_work();
    int divisions = std::stoi(variable("WORK")) * 20000;
    std::istringstream files(variable("FACTORS"));
    for (std::string file; files >> file;) {
      int factor = 0;
      ASSERT_TRUE(std::ifstream(file) >> factor);
      divisions *= factor;
    }
    ASSERT_TRUE(variable("PLUGIN").empty() ||
                dlopen(variable("PLUGIN").c_str(), RTLD_NOW) != nullptr);
    const auto step = [&] {
      tensor_work();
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
