// The main() of a binary made by perfgate_add_ops: one GoogleTest test for each distinct case.

#include <perfgate/core.h>

#include <iostream>
#include <set>

#include "io/text.h"
#include "libtorch/runtime.h"
#include "model/result.h"
#include "sources/gtest/run_tests.h"
#include "sources/ops/config/catalogue.h"
#include "sources/ops/config/describe.h"
#include "sources/ops/engine/workload.h"

/// A JSON object, from a source that perfgate_add_ops adds to the binary.
extern "C" const char* perfgate_ops_arguments();

namespace perfgate::ops {
namespace {

class OperatorTest : public testing::Test {
 public:
  OperatorTest(Case one, bool backward) : case_(std::move(one)), backward_(backward) {}

  void TestBody() override {
    std::unique_ptr<Passes> passes;
    try {
      check_memory(case_, device().is_cpu(), available_memory_bytes());
      passes = make_workload(case_, device());
    } catch (const Unavailable& absence) {
      GTEST_SKIP() << absence.what();
    }
    const auto step = [&] {
      passes->forward();
      if (backward_ && passes->begin_backward()) {
        passes->backward();
      }
      passes->release();
    };
    // LibTorch itself is under test, and a replay would slow down with it.
    Options options{.replay = false};
    if (passes->in_place()) {
      options.before_each = [&] { passes->restore(); };
    }
    EXPECT_NO_REGRESSION(step, options);
  }

 private:
  Case case_;
  bool backward_;
};

JsonNode read_config(const JsonNode& arguments) {
  if (const std::string path = arguments.at("config").as_string(); !path.empty()) {
    return JsonNode::read_file(path);
  }
  const auto cmake_list = [&](const char* key) {
    const std::string text = arguments.at(key).as_string();
    const std::vector<std::string_view> items = split(text, ';');
    return std::vector<std::string>(items.begin(), items.end());
  };
  return JsonNode::parse(catalogue_config({cmake_list("catalogue"), cmake_list("sizes"), "", {}}),
                         "the catalogue");
}

void register_tests() {
  const JsonNode arguments = JsonNode::parse(perfgate_ops_arguments(), "perfgate_add_ops");
  const std::string suite = arguments.at("suite").as_string();
  const bool backward = arguments.at("backward").as_bool();
  std::set<std::string> names;
  for (const Case& one : load_cases(read_config(arguments), device())) {
    const std::string name = content_name(one) + (backward ? "_backward" : "");
    if (names.insert(name).second) {
      testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [one, backward] { return new OperatorTest(one, backward); });
    }
  }
}

}  // namespace
}  // namespace perfgate::ops

int main(int argc, char** argv) {
  try {
    perfgate::ops::register_tests();
  } catch (const std::exception& error) {
    // A failing test in its place could be filtered out. A binary that cannot be listed cannot.
    std::cerr << "perfgate: error: " << error.what() << '\n';
    return perfgate::kExitError;
  }
  return perfgate::run_all_tests(argc, argv);
}
