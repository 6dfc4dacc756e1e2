#include "judge/causes/function_cause.h"

#include <cmath>

#include "io/codec.h"
#include "support/expect.h"
#include "support/judging.h"

namespace perfgate {
namespace {

const Remark kAddedClone{Remark::kOperatorCount, {"aten::clone"}, {0, 1}};
const Remark kSameWork{Remark::kSameWork, {}, {0}};

/// With its times in whole microseconds.
Remarks causes_of(CaseResult result) {
  for (Remark& cause : result.cause) {
    for (double& number : cause.numbers) {
      number = cause.kind == Remark::kOperatorCount ? number : std::round(number / 1000);
    }
  }
  return result.cause;
}

const Frame kStep{"Text_Step_Test::TestBody::{lambda}", "my_perf"};
const Frame kSplit{"split", "libtext.so"};
const Frame kFold{"fold_case", "libtext.so"};
const Frame kClone{"aten::clone", "libtorch_cpu.so", FrameKind::kLibrary};
const Frame kScope{"row of Alice", "", FrameKind::kScope};

/// From microseconds.
Stacks stacks_of(StackTree tree, double step_us, std::int64_t samples = 3000) {
  for (auto& [stack, time] : tree) {
    time.share /= step_us;
  }
  Stacks stacks{.samples = samples};
  stacks.set_tree(tree);
  return stacks;
}

CaseResult slowed_from_100_us(double now_us) {
  return {.metrics = {{.name = metric::kTime,
                       .verdict = Verdict::kRegressed,
                       .baseline = 1e5,
                       .ratio = now_us / 100}},
          .cause = {kAddedClone, kSameWork}};
}

TEST(FunctionCause, TheFunctionThatGrewComesFirstThoughAnotherIsLarger) {
  CaseResult result = slowed_from_100_us(120);
  add_function_causes(
      stacks_of({{{kStep, kSplit}, {90}}, {{kStep, kSplit, kFold}, {10}}}, 100),
      stacks_of({{{kStep, kSplit}, {90}}, {{kStep, kSplit, kFold}, {30, "text.cpp:7"}}}, 120),
      result);
  EXPECT_EQ(causes_of(result),
            (Remarks{{Remark::kFunctionGrew, {"fold_case in libtext.so", "text.cpp:7"}, {10, 30}},
                     kAddedClone,
                     kSameWork}));
  EXPECT_EQ(result.stacks.at(1), (FlameBox{1, "split in libtext.so", 1e5, 1.2e5}));
}

TEST(FunctionCause, LibraryTimeIsItsCallersAndTheStepItselfYieldsToItsOperators) {
  CaseResult result = slowed_from_100_us(150);
  result.operators = {{"aten::clone", 0, 1}};
  add_function_causes(stacks_of({{{kStep}, {100}}}, 100),
                      stacks_of({{{kStep}, {100}}, {{kStep, kClone}, {50}}}, 150), result);
  EXPECT_EQ(
      causes_of(result),
      (Remarks{kAddedClone,
               {Remark::kFunctionGrew, {kStep.name + " in my_perf", "", "aten::clone"}, {100, 150}},
               kSameWork}));
}

TEST(FunctionCause, ABaselineHidesScopesAndLinesAndStillMatchesARenamedProgram) {
  const Frame other{"other", "", FrameKind::kScope};
  const Stacks stored =
      stacks_of({{{kStep, kScope}, {20, "step.cpp:3"}}, {{kStep, other}, {80}}}, 100)
          .for_baseline();
  const std::string text = encode(stored).to_line();
  EXPECT_EQ(text.find("Alice"), std::string::npos);
  EXPECT_EQ(text.find("step.cpp"), std::string::npos);
  const Frame moved{kStep.name, "my_perf.new"};
  CaseResult result = slowed_from_100_us(130);
  add_function_causes(decode<Stacks>(JsonNode::parse(text, "stacks")),
                      stacks_of({{{moved, kScope}, {50}}, {{moved, other}, {80}}}, 130), result);
  EXPECT_EQ(causes_of(result).front(),
            (Remark{Remark::kFunctionGrew,
                    {kStep.name + " in my_perf.new", "", "the scope row of Alice"},
                    {100, 130}}));
}

TEST(FunctionCause, GrowthInManySmallFunctionsNamesTheirCaller) {
  StackTree before{{{kStep, kFold}, {60}}};
  StackTree now = before;
  for (int helper = 0; helper < 10; ++helper) {
    const std::vector stack{kStep, kSplit, Frame{"helper" + std::to_string(helper), "libtext.so"}};
    before[stack].share = 4;
    now[stack].share = 6;
  }
  CaseResult result = slowed_from_100_us(120);
  add_function_causes(stacks_of(before, 100), stacks_of(now, 120), result);
  EXPECT_EQ(causes_of(result).front(),
            (Remark{Remark::kCalleesGrew, {"split in libtext.so"}, {40, 60}}));
}

TEST(FunctionCause, TooFewSamplesNameNothing) {
  CaseResult result = slowed_from_100_us(110);
  add_function_causes(stacks_of({{{kSplit}, {50}}, {{kFold}, {50}}}, 100, 20),
                      stacks_of({{{kSplit}, {50}}, {{kFold}, {60}}}, 110, 20), result);
  EXPECT_EQ(result.cause.front(), kAddedClone);
}

TEST(FunctionCause, AStoredStackThatSkipsADepthIsRefused) {
  EXPECT_ERROR(
      decode<Stacks>(JsonNode::parse(
          R"({"samples": 1, "call_ns": 1, "least_share": 0, "nodes": [{"depth": 0}, {"depth": 9000000000}]})",
          "case.json")),
      "case.json", "nodes[1]", "at most 1");
}

}  // namespace
}  // namespace perfgate
