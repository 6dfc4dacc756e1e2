// Each step spends nearly all of its time in one place, so no test rests on a fine share.

#include "stacks/sampler.h"

#include <gmock/gmock.h>

#include <thread>

#include "measure/own_code.h"
#include "stacks/fold.h"

namespace {

void divide(int times) {
  double value = 1;
  for (int division = 0; division < times; ++division) {
    value = 3 / (1 + value);
  }
}

void prepare() { divide(100'000); }
void help() { divide(400'000); }

void in_a_scope(int depth) {
  if (depth > 0) {
    in_a_scope(depth - 1);
    return;
  }
  const char place = 0;
  perfgate::enter_call(&place, "division");
  divide(100'000);
  perfgate::leave_call(&place, "division");
}

#ifdef __x86_64__
void call_an_operator() {
  perfgate::enter_call(nullptr, "aten::mm");
  asm volatile(
      "mov $200000, %%eax; .cfi_remember_state; .cfi_def_cfa %%rax, 8\n"
      "1: dec %%eax; cmp $10000, %%eax; jne 1b; .cfi_restore_state"
      :
      :
      : "rax", "cc");
  perfgate::leave_call(nullptr, "aten::mm");
}
#endif

}  // namespace

namespace perfgate {
namespace {

using testing::ElementsAre;

/// The names in the heaviest stack, and its line.
std::pair<std::vector<std::string>, std::string> heaviest(
    void (*step)(), const std::function<void()>& before_each = {}) {
  const auto loop = [step](std::int64_t calls) {
    for (; calls > 0; --calls) {
      step();
    }
  };
  StackSampler sampler;
  // On a busy machine, a helper gets few of the samples.
  const auto of_helpers = [&] {
    return std::ranges::count(sampler.samples(), true, &StackSample::is_helper);
  };
  while (sampler.samples().size() < 600 || (of_helpers() > 0 && of_helpers() < 300)) {
    sampler.run({loop, before_each, [] {}}, 0.05);
  }
  Symbols symbols(list_loaded_code());
  const StackTree tree = fold_samples(sampler.samples(), symbols).tree();
  const auto& [stack, time] =
      *std::ranges::max_element(tree, {}, [](const auto& one) { return one.second.share; });
  std::vector<std::string> names;
  std::ranges::transform(stack, std::back_inserter(names), describe_frame);
  EXPECT_GT(time.share, of_helpers() > 0 ? 0 : 0.3);
  return {names, time.line};
}

TEST(StackSampler, NamesStaticFunctionsTheirLinesAndTheScopesBetweenThem) {
  const auto [names, line] = heaviest([] { in_a_scope(5); });
  EXPECT_THAT(names, ElementsAre("in_a_scope in stacks_test", "the scope division",
                                 "divide in stacks_test"));
  EXPECT_THAT(line, testing::MatchesRegex("sampler_test.cpp:1[67]"));
}

TEST(StackSampler, SeesThreadsThatLiveForOneCall) {
  EXPECT_THAT(heaviest([] { std::thread(help).join(); }).first,
              ElementsAre("help in stacks_test", "divide in stacks_test"));
}

#ifdef __x86_64__
TEST(StackSampler, AnOperatorWithAWrongUnwindTableStillCountsForItsCaller) {
  EXPECT_THAT(heaviest(call_an_operator).first,
              testing::Contains("call_an_operator in stacks_test"));
}
#endif

TEST(StackSampler, LeavesOutWhatRunsBeforeEachCall) {
  EXPECT_THAT(heaviest([] { divide(20'000); }, prepare).first,
              ElementsAre("divide in stacks_test"));
}

}  // namespace
}  // namespace perfgate
