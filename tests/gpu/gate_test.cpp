// The whole gate, on a binary that is linked with CUDA.

#include "io/files.h"
#include "io/system.h"
#include "io/text.h"
#include "needs_gpu.h"
#include "sandbox.h"

namespace perfgate::e2e {
namespace {

void expect_an_extra_tensor_to_fail(Sandbox& box, const std::string& device) {
  const std::string name = "Tensors.Product";
  const Outcome recorded = box.perfgate("record", name);
  ASSERT_TRUE(recorded.exited(0));
  EXPECT_TRUE(recorded.at(name).environment.starts_with(device + "-"));
  EXPECT_TRUE(box.ctest(name, {"--label-regex", device}).ctest_shows(name, "Passed"));

  box.variables["E2E_CHANGES"] = "extra";
  const Outcome worse = box.perfgate("check", name);
  EXPECT_TRUE(worse.exited(kExitRegressed));
  EXPECT_TRUE(worse.says("+1 aten::clone"));
  EXPECT_TRUE(worse.says("+256 KiB at peak"));
  EXPECT_TRUE(box.run({FIXTURE_BINARY, "--gtest_filter=" + name}).gave(name, Verdict::kRegressed));
}

class GpuHidden : public testing::Test {
 protected:
  GpuHidden() {
    box.variables.erase("PERFGATE_DEVICE");
    box.variables["CUDA_VISIBLE_DEVICES"] = "-1";
  }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(GpuHidden, TheBinaryGatesOnTheCpu) { expect_an_extra_tensor_to_fail(box, "cpu"); }

TEST_F(GpuHidden, AskingForCudaIsAnError) {
  const Outcome outcome = box.perfgate("check", "Tensors.Product", {"--device", "cuda"});
  EXPECT_TRUE(outcome.exited(kExitError));
  EXPECT_TRUE(outcome.says("no GPU is visible"));
}

class GpuGate : public NeedsGpu {
 protected:
  GpuGate() { box.variables.erase("PERFGATE_DEVICE"); }

  Sandbox box{FIXTURE_BINARY, FIXTURE_LIST};
};

TEST_F(GpuGate, TheGpuIsTheDefaultAndAnExtraTensorOnItFails) {
  expect_an_extra_tensor_to_fail(box, "cuda");
}

TEST_F(GpuGate, ASlowerKernelFailsOnAnyStream) {
  box.variables["PERFGATE_WITHOUT"] = "stacks";  // A borrowed card's minutes are few.
  ASSERT_TRUE(box.perfgate("record", "Kernel.*", {"--missing"}).exited(0));
  EXPECT_TRUE(box.perfgate("check", "Kernel.OnTheCurrentStream", {"--strict"}).exited(0));

  box.variables["E2E_CHANGES"] = "slower";
  const Outcome slower = box.perfgate("check", "Kernel.*");
  EXPECT_TRUE(slower.exited(kExitRegressed));
  const Metric& events = slower.metric("Kernel.OnTheCurrentStream", metric::kTime);
  EXPECT_EQ(events.verdict, Verdict::kRegressed);
  EXPECT_NEAR(events.baseline.value_or(0), 2e6, 2e5);
  EXPECT_EQ(slower.metric("Kernel.OnASideStream", metric::kHostTime).verdict, Verdict::kRegressed);
  for (const char* name : {"Kernel.OnASideStream", "Kernel.InAGraph", "Kernel.BehindTheHost"}) {
    EXPECT_EQ(slower.metric(name, metric::kKernelTime).verdict, Verdict::kRegressed) << name;
    EXPECT_NE(slower.cause(name).find("spin"), std::string::npos) << name;
  }
  EXPECT_EQ(slower.metric("Kernel.BehindTheHost", metric::kTime).verdict, Verdict::kPass);
}

TEST_F(GpuGate, ADirectRunEndsItsWorkersBeforeItUsesTheGpuItself) {
  EXPECT_TRUE(box.run({FIXTURE_BINARY, "--gtest_filter=Tensors.InOrder", "--gtest_repeat=2"})
                  .gave("Tensors.InOrder", Verdict::kNoBaseline));
  EXPECT_EQ(read_file(box.folder() / "order", 100), "wwwwpp");
}

TEST_F(GpuGate, AResourceFileGivesEachTestItsGpu) {
  const int last = cuda_device_count() - 1;
  const auto file = box.folder() / "resources.json";
  write_file_atomically(file, fmt::format("{}{}{}{}", R"({"version": {"major": 1, "minor": 0}, )",
                                          R"("local": [{"gpus": [{"id": ")", last, R"("}]}]})"));
  const std::string visible = environment_variable("CUDA_VISIBLE_DEVICES");
  const std::string gpu =
      visible.empty() ? fmt::to_string(last) : fmt::to_string(split(visible, ',').at(last));

  const Outcome outcome = box.ctest("Visible.Gpus", {"--resource-spec-file", file});
  EXPECT_TRUE(outcome.gave("Visible.Gpus [" + gpu + "]", Verdict::kNoBaseline));
}

}  // namespace
}  // namespace perfgate::e2e
