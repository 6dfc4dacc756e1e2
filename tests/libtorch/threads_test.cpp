// Operators that a step runs on other threads than its own.

#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/ones.h>
#include <ATen/record_function.h>
#include <c10/util/thread_name.h>

#include <future>
#include <latch>
#include <thread>

#include "judge/causes/cause.h"
#include "libtorch/operator_watch.h"
#include "libtorch/profiler.h"
#include "libtorch/runtime.h"
#include "model/work.h"
#include "recording.h"
#include "report/remark_text.h"
#include "support/expect.h"

namespace perfgate {
namespace {

void on_new_thread(const Action& action) { std::thread(action).join(); }

TEST(HelperThreads, ANewThreadAPoolAndLaunchAreAllSeen) {
  const at::Tensor input = at::ones({4, 4});
  std::latch warmed(1);
  std::latch asked(1);
  std::thread pool([&] {
    (void)input.abs();
    warmed.count_down();
    asked.wait();
    (void)input.t().mm(input);
  });
  warmed.wait();
  const Trace trace = record([&] {
    asked.count_down();
    on_new_thread([&] { (void)input.neg(); });
    std::promise<void> launched;
    at::launch([&] {
      (void)input.exp();
      launched.set_value();
    });
    (void)input.relu();
    launched.get_future().wait();
    pool.join();
  });
  EXPECT_EQ(
      operators_in(trace),
      "aten::relu aten::exp(opaque) aten::mm(opaque) aten::neg(opaque) aten::t(view)(opaque)");
  EXPECT_EQ(count_work(trace).flops, 2 * 64 + 3 * 16);
  EXPECT_EQ(operators_in(record_replay(trace)), "aten::relu");
}

TEST(HelperThreads, TheTraceIsTheSameHoweverTheyInterleave) {
  const at::Tensor small = at::ones({2});
  const at::Tensor large = at::ones({3, 3});
  const Action first = [&] { (void)small.mul(3).neg(); };
  const Action second = [&] { (void)large.mm(large).neg(); };
  const auto own = [&] { (void)large.sum(); };
  const std::string expected = stored_text(record([&] {
    on_new_thread(first);
    on_new_thread(second);
    own();
  }));
  EXPECT_EQ(expected, stored_text(record([&] {
              own();
              on_new_thread([&] {
                second();
                first();
              });
            })));
  for (int run = 0; run < 50; ++run) {
    ASSERT_EQ(expected, stored_text(record([&] {
                const std::jthread one(first);
                const std::jthread other(second);
                own();
              })));
  }
}

TEST(HelperThreads, WhatTheyMakeIsAnInputOfTheReplay) {
  const at::Tensor input = at::ones({4});
  const Trace trace = record([&] {
    at::Tensor result;
    on_new_thread([&] { result = input.neg(); });
    (void)result.relu();
  });
  EXPECT_EQ(operators_in(record_replay(trace)), "aten::relu");
}

TEST(HelperThreads, AutogradsDeviceThreadIsTheStepsOwn) {
  const at::Tensor input = at::ones({4});
  const Trace trace = record([&] {
    on_new_thread([&] {
      c10::setThreadName("pt_autograd_0");
      (void)input.neg();
    });
  });
  EXPECT_EQ(operators_in(trace), "aten::neg");
}

class ParallelLoop : public testing::Test {
 protected:
  ParallelLoop() { set_thread_count(3); }
  ~ParallelLoop() override { set_thread_count(1); }

  /// Sums six times. This file's own at::parallel_for would be serial, as it lacks OpenMP.
  void run() const {
    const auto loop = [&](char** /*data*/, const std::int64_t* /*strides*/, std::int64_t count) {
      for (; count > 0; --count) {
        (void)input.sum();
      }
    };
    at::TensorIteratorConfig().add_input(input).build().for_each(loop, /*grain_size=*/1);
  }

  at::Tensor input = at::ones({6});
};

TEST_F(ParallelLoop, InTheStepCountsInFullAndIsNotReplayed) {
  const Trace trace = record([&] { run(); });
  EXPECT_EQ(count_work(trace).operators, 6);
  EXPECT_EQ(count_own_work(trace).operators, 0);
}

TEST_F(ParallelLoop, InAnOperatorIsPartOfThatOperator) {
  struct : OperatorWatcher {
    Interest enter(const at::RecordFunction& call) override {
      names.emplace_back(call.name());
      return Interest::kWhole;
    }
    void leave(const at::RecordFunction& /*call*/) override {}
    std::vector<std::string> names;
  } watcher;
  watch_operators(watcher, false, [&] {
    RECORD_FUNCTION("outer", std::vector<c10::IValue>());
    run();
  });
  EXPECT_EQ(watcher.names, std::vector<std::string>{"outer"});
}

TEST(HelperThreads, TheirOperatorsAreInTheCauseAndTheProfile) {
  const at::Tensor input = at::ones({64, 64});
  const Action work = [&] { (void)input.mm(input); };
  const Action helped = [&] { on_new_thread(work); };
  const auto cause = [](const Action& before, const Action& now) {
    Counts was;
    Counts is;
    was.trace = record(before);
    is.trace = record(now);
    return describe(explain_counts(outline_of(was), outline_of(is), true).at(0));
  };
  EXPECT_EQ(cause(helped, [&] { on_new_thread([&] { (void)input.mm(input).neg(); }); }),
            "+1 aten::neg [64, 64]");
  EXPECT_TRUE(mentions(cause(helped, work), {"other threads", "had 0, and has 1"}));

  SystemClock clock;
  EXPECT_GT(profile_step(*open_device(c10::kCPU), clock, helped).at("aten::mm"), 0);
}

}  // namespace
}  // namespace perfgate
