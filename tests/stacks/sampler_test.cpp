// Each step spends nearly all of its time in one place, so no test rests on a fine share.

#include "stacks/sampler.h"

#include <gmock/gmock.h>
#include <link.h>
#include <poll.h>
#include <sys/epoll.h>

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

void throw_and_catch() {
  try {
    throw std::runtime_error("expected");
  } catch (const std::exception&) {
    dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return 0; }, nullptr);
  }
}

void wait_in_poll() { EXPECT_EQ(poll(nullptr, 0, 2), 0); }
void wait_in_usleep() { EXPECT_EQ(usleep(2000), 0); }
void wait_in_epoll() {
  const perfgate::Descriptor events(epoll_create1(0));
  epoll_event none{};
  const sigset_t lets_all_in{};
  EXPECT_EQ(epoll_pwait(events.get(), &none, 1, 2, &lets_all_in), 0);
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

std::vector<StackSample> sample(void (*step)(), const std::function<void()>& before_each = {}) {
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
  return sampler.samples();
}

/// The names in the heaviest stack, and its line.
std::pair<std::vector<std::string>, std::string> heaviest(
    void (*step)(), const std::function<void()>& before_each = {}) {
  const std::vector<StackSample> samples = sample(step, before_each);
  Symbols symbols(list_loaded_code());
  const StackTree tree = fold_samples(samples, symbols).tree();
  const auto& [stack, time] =
      *std::ranges::max_element(tree, {}, [](const auto& one) { return one.second.share; });
  std::vector<std::string> names;
  std::ranges::transform(stack, std::back_inserter(names), describe_frame);
  EXPECT_GT(time.share, std::ranges::any_of(samples, &StackSample::is_helper) ? 0 : 0.3);
  return {names, time.line};
}

TEST(StackSampler, NamesStaticFunctionsTheirLinesAndTheScopesBetweenThem) {
  const auto [names, line] = heaviest([] { in_a_scope(5); });
  EXPECT_THAT(names, ElementsAre("in_a_scope in stacks_test", "the scope division",
                                 "divide in stacks_test"));
  EXPECT_THAT(line, testing::MatchesRegex("sampler_test.cpp:(19|20)"));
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

TEST(StackSampler, SamplesAStepThatHoldsTheUnwindersLocks) {
  const auto samples = sample(throw_and_catch);
  Symbols symbols(list_loaded_code());
  const auto shares = inclusive_shares(fold_samples(samples, symbols).tree());
  EXPECT_GT(shares.at({{"throw_and_catch", "stacks_test"}}), 0.6);
}

TEST(StackSampler, CutsNoWaitShortAndGivesItToTheFunctionThatWaits) {
  static void (*wait)() = nullptr;
  for (const auto& [function, name] :
       {std::pair(&wait_in_poll, "poll"), {wait_in_usleep, "usleep"}, {wait_in_epoll, "epoll"}}) {
    wait = function;
    const auto step = [] {
      divide(10'000);
      wait();
    };
    EXPECT_THAT(heaviest(step).first,
                ElementsAre(std::string("wait_in_") + name + " in stacks_test",
                            testing::ContainsRegex(std::string(name) + ".* in libc.so")));
  }
}

TEST(StackSampler, LeavesOutWhatRunsBeforeEachCall) {
  EXPECT_THAT(heaviest([] { divide(20'000); }, prepare).first,
              ElementsAre("divide in stacks_test"));
}

}  // namespace
}  // namespace perfgate
