#include "libtorch/switches.h"

#include <ATen/Context.h>

#include "support/expect.h"
#include "support/samples.h"

namespace perfgate {
namespace {

/// Each alone, since one setter may move another switch.
TEST(Switches, EachIsSetAloneAndThenPutBack) {
  const GlobalSettings before = read_switches();
  GlobalSettings others{{"threads", "3"},
                        {"mkldnn_fp32_matmul", "bf16"},
                        {"mkldnn_fp32_conv", "bf16"},
                        {"mkldnn_fp32_rnn", "tf32"},
                        {"fp16_reduction", "off, without split-k"},
                        {"quantized_engine", "qnnpack"},
                        {"cudnn_benchmark_limit", "0"},
                        {"sm_carveout", "8"},
                        {"sdp_priority", "54321"}};
  for (const auto& [name, value] : before) {
    // Only ARM has this reduction.
    if ((value == "on" || value == "off") && name != "cpu_fp16_reduction") {
      others.emplace(name, value == "on" ? "off" : "on");
    }
  }
  for (const auto& [name, value] : others) {
    GlobalSettings wanted = before;
    wanted.at(name) = value;
    {
      const SwitchGuard guard{SwitchStates(wanted)};
      EXPECT_EQ(read_switches(), wanted) << name;
    }
    EXPECT_EQ(read_switches(), before) << name;
  }
}

TEST(Switches, AreReadWhicheverWayAProgramSetsThem) {
  const SwitchStates before(read_switches());
  at::Context& context = at::globalContext();
  context.setFloat32MatmulPrecision("medium");
  EXPECT_EQ(read_switches().at("mkldnn_fp32_matmul"), "bf16");
  {
    const SwitchGuard guard(before);
    EXPECT_EQ(read_switches().at("mkldnn_fp32_matmul"), "ieee");
    EXPECT_EQ(read_switches().at("tf32_matmul"), "off");
  }
  EXPECT_EQ(context.float32MatmulPrecision(), at::Float32MatmulPrecision::MEDIUM);
  context.setFloat32MatmulPrecision("highest");
}

TEST(Switches, ThoseThatAnOlderBaselineLacksAreLeftAlone) {
  const SwitchGuard today{SwitchStates({{"nnpack", "off"}, {"tf32_rnn", "off"}})};
  const GlobalSettings before = read_switches();
  const GlobalSettings older{{"mkldnn", "on"}, {"tf32_cudnn", "on"}, {"driver", "1.2"}};
  EXPECT_NO_THROW(require_restorable(older, {}, c10::kCUDA));
  const SwitchGuard guard{SwitchStates(older)};
  EXPECT_EQ(read_switches(), before);
}

TEST(Switches, AnOlderBaselinesTf32ForCudnnCoversRnns) {
  const SwitchGuard guard{SwitchStates(GlobalSettings{{"tf32_cudnn", "off"}})};
  EXPECT_EQ(read_switches().at("tf32_rnn"), "off");
}

TEST(Switches, OneThatLibTorchWillNotSetIsNamedAndTheOthersArePutBack) {
  const GlobalSettings before = read_switches();
  EXPECT_ERROR(SwitchGuard(SwitchStates({{"mkldnn", "off"}, {"sdp_priority", "12"}})),
               "sdp_priority has changed from 12", "cannot be put back");
  EXPECT_ERROR(SwitchStates(GlobalSettings{{"mkldnn", "7"}}), "mkldnn", "no such value");
  EXPECT_EQ(read_switches(), before);
}

TEST(Switches, AChangeThatOutlastsAGuardRulesOutTheReplayWhereItMatters) {
  Trace convolving;
  add_step(convolving, "aten::convolution", {}, {});
  const GlobalSettings searched{{"cudnn_benchmark", "on"}};
  EXPECT_ERROR(require_restorable(searched, convolving, c10::kCUDA),
               "cudnn_benchmark has changed from on to off");
  EXPECT_NO_THROW(require_restorable(searched, convolving, c10::kCPU));
  EXPECT_NO_THROW(require_restorable(searched, {}, c10::kCUDA));

  EXPECT_ERROR(require_restorable({{"threads", "2"}, {"flush_denormal", "on"}}, {}, c10::kCPU),
               "flush_denormal");
  EXPECT_NO_THROW(require_restorable({{"threads", "1"}, {"flush_denormal", "on"}}, {}, c10::kCPU));
}

}  // namespace
}  // namespace perfgate
