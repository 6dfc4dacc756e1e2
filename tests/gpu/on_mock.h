#pragma once

#include <fstream>

#include "io/text.h"
#include "needs_gpu.h"
#include "sandbox.h"

namespace perfgate::e2e {

/// The real programs on the mock, where three processes make an exact baseline.
class OnMock : public NeedsMockGpu {
 protected:
  OnMock() {
    box.variables["PERFGATE_DEVICE"] = "cuda";
    box.variables["PERFGATE_WITHOUT"] = "stacks";
    box.variables["PERFGATE_STRICT"] = "1";
    behave("");
  }

  /// In the words of mock/behaviour.h.
  void behave(const std::string& behaviour) { box.variables["MOCK_GPU"] = behaviour; }

  Outcome record(const std::string& name) {
    return box.perfgate("record", name, {"--missing", "--budget", "0.001"});
  }

  /// A build of its own. By default, one in which the cases' kernels are slower.
  std::string other_build(const char* name = "cases-slower") {
    const std::filesystem::path copy = box.folder() / name;
    std::filesystem::copy_file(FIXTURE_BINARY, copy, std::filesystem::copy_options::skip_existing);
    std::ofstream(copy, std::ios::app) << "Builds are told apart by their bytes.";
    return copy;
  }

  Outcome check_slower(const std::string& name) {
    return box.cli({"check", other_build(), "--filter", name});
  }
  Outcome check_rebuilt(const std::string& name) {
    return box.cli({"check", other_build("cases-rebuilt"), "--filter", name});
  }

  /// The kernels take a tenth longer, and the first cause is the one that grew.
  static void expect_slower(const Outcome& outcome, const std::string& name, const char* kernel) {
    ASSERT_TRUE(outcome.gave(name, Verdict::kRegressed));
    const Metric& kernels = outcome.metric(name, metric::kKernelTime);
    EXPECT_EQ(kernels.verdict, Verdict::kRegressed);
    EXPECT_NEAR(kernels.ratio.value(), 1.1, 0.005);
    const std::vector<std::string> cause = describe(outcome.at(name).cause);
    EXPECT_TRUE(cause.at(0).starts_with("kernel ") && cause.at(0).find(kernel) != std::string::npos)
        << cause.at(0);
    EXPECT_EQ(std::ranges::count_if(cause, [](auto& line) { return line.starts_with("kernel "); }),
              1);
  }

  static inline const std::string kAlone = "OwnKernel.Alone";
  static inline const std::string kLaunches = "OwnKernel.AmongLaunches";
  static inline const std::string kStock = "StockKernel.AmongLaunches";
  static constexpr const char* kOwnKernel = "arithmetic_probe";

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

}  // namespace perfgate::e2e
