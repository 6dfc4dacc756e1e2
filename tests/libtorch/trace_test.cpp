// Recording a step's operators, and running them again.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/DynamicLayer.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gru.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <c10/core/InferenceMode.h>
#include <torch/library.h>

#include <algorithm>
#include <limits>

#include "libtorch/kernel_trace.h"
#include "libtorch/operators.h"
#include "libtorch/recorder.h"
#include "libtorch/replayer.h"
#include "libtorch/runtime.h"
#include "libtorch/switches.h"
#include "model/work.h"
#include "recording.h"
#include "support/expect.h"

namespace perfgate {
namespace {

int custom_calls = 0;

at::Tensor custom_relu(const at::Tensor& input) {
  ++custom_calls;
  return input.relu();
}

TORCH_LIBRARY(perfgate_test, library) { library.def("custom_relu", custom_relu); }

void call_custom_relu(const at::Tensor& input) {
  std::vector<c10::IValue> stack{input};
  c10::Dispatcher::singleton().findSchemaOrThrow("perfgate_test::custom_relu", "").callBoxed(stack);
}

/// The replay, when itself recorded, has the step's operators, arguments, shapes and data flow.
Trace expect_faithful_replay(const Action& step) {
  Trace trace = record(step);
  const Trace replayed = record_replay(trace);
  EXPECT_FALSE(trace.steps.empty());
  EXPECT_EQ(operators_in(replayed), operators_in(trace));
  EXPECT_TRUE(replayed.calls == trace.calls);
  EXPECT_TRUE(replayed.tensors == trace.tensors);
  EXPECT_EQ(replayed.storages, trace.storages);
  return trace;
}

TEST(Recorder, SeesThroughCompositesAndMarksViews) {
  const at::Tensor input = at::randn({2, 3});
  const at::Tensor weight = at::randn({5, 3});
  const at::Tensor bias = at::randn({5});
  const Trace trace = record([&] { at::linear(input, weight, bias).relu_(); });
  EXPECT_EQ(operators_in(trace), "aten::t(view) aten::addmm aten::relu_");
  EXPECT_EQ(count_work(trace).flops, 2 * 2 * 3 * 5 + 10);
}

TEST(Recorder, TheOutputPeakCountsOnlyWhatIsAliveTogether) {
  const at::Tensor input = at::randn({100});
  const auto step = [&] {
    at::Tensor value = input;
    for (int layer = 0; layer < 5; ++layer) {
      value = value.view({-1}).relu();
    }
  };
  EXPECT_EQ(record_trace(c10::kCPU, step).output_peak_bytes, 2 * 400);
}

TEST(Recorder, WithThousandsAliveEachFreeIsStillSeenAndThePeakHolds) {
  const at::Tensor small = at::randn({1});
  const at::Tensor large = at::randn({100'000});
  const Recording recording = record_trace(c10::kCPU, [&] {
    std::vector<at::Tensor> kept(4000);
    std::ranges::generate(kept, [&] { return small.neg(); });
    for (int round = 0; round < 9; ++round) {
      (void)large.neg();
    }
  });
  std::size_t freed = 0;
  for (const Step& step : recording.trace.steps) {
    freed += step.freed.size();
  }
  EXPECT_EQ(freed, 4009U);
  EXPECT_EQ(recording.output_peak_bytes, 4 * (4000 + 100'000));
}

TEST(Recorder, ACustomOperatorIsListedButOnlyTheStockOnesInsideItAreReplayed) {
  const at::Tensor input = at::randn({4});
  const Trace trace = record([&] { call_custom_relu(input); });
  EXPECT_EQ(operators_in(trace), "perfgate_test::custom_relu(opaque) aten::relu");
  custom_calls = 0;
  EXPECT_EQ(operators_in(record_replay(trace)), "aten::relu");
  EXPECT_EQ(custom_calls, 0);
}

TEST(Recorder, WhatASparseOperatorMadeBecomesAnInputOfTheReplay) {
  const at::Tensor sparse = at::ones({3, 3}).to_sparse();
  const at::Tensor dense = at::randn({3, 2});
  const Trace trace = record([&] { return sparse.mm(dense).relu(); });
  EXPECT_EQ(operators_in(trace), "aten::mm(opaque) aten::relu");
  EXPECT_EQ(operators_in(record_replay(trace)), "aten::relu");
}

TEST(Recorder, UnderVmapItSeesTheOperatorsThatDoTheWork) {
  namespace functorch = at::functorch;
  const at::Tensor rows = at::randn({7, 4});
  const Trace trace = expect_faithful_replay([&] {
    const std::int64_t level = functorch::initAndPushDynamicLayer(
        functorch::TransformType::Vmap, rows.size(0), functorch::RandomnessType::Error);
    (void)functorch::addBatchDim(rows, 0, level).relu();
    functorch::popDynamicLayerAndDeleteMetadata();
  });
  EXPECT_EQ(operators_in(trace), "aten::relu");
  EXPECT_EQ(count_work(trace).flops, 7 * 4);
}

TEST(Recorder, AnOperatorThatThrewIsNotReplayed) {
  const at::Tensor input = at::randn({2, 3});
  EXPECT_ERROR(record([&] { return input.mm(input); }), "cannot be multiplied");
  const Trace trace = record([&] {
    EXPECT_ANY_THROW((void)input.mm(input));
    return input.relu();
  });
  EXPECT_EQ(operators_in(trace), "aten::mm(opaque) aten::relu");
  EXPECT_EQ(operators_in(record_replay(trace)), "aten::relu");
}

TEST(Replay, RepeatsAForwardAndBackwardPass) {
  const at::Tensor input = at::randn({2, 3, 8, 8});
  at::Tensor weight = at::randn({4, 3, 3, 3}).requires_grad_();
  const Trace trace = expect_faithful_replay([&] {
    at::convolution(input, weight, {}, {1, 1}, {0, 0}, {1, 1}, false, {0, 0}, 1).sum().backward();
    weight.mutable_grad().reset();
  });
  EXPECT_TRUE(mentions(operators_in(trace), {"aten::convolution ", "aten::convolution_backward"}));
}

TEST(Replay, ALoopOverSlicesSharesOneStorage) {
  const at::Tensor sequence = at::randn({50, 8});
  const Trace trace = expect_faithful_replay([&] {
    for (std::int64_t time = 0; time < 50; ++time) {
      (void)sequence[time].tanh();
    }
  });
  ASSERT_EQ(trace.inputs.size(), 1U);
  EXPECT_EQ(trace.inputs.front().elements, 400);
}

TEST(Replay, RepeatsAPackedGru) {
  const at::Tensor data = at::randn({6, 4});
  const at::Tensor batch_sizes = at::arange(3, 0, -1);
  const at::Tensor hidden = at::randn({1, 3, 5});
  const std::vector<at::Tensor> weights{at::randn({15, 4}).requires_grad_(),
                                        at::randn({15, 5}).requires_grad_()};
  expect_faithful_replay([&] {
    std::get<0>(at::gru(data, batch_sizes, hidden, weights, false, 1, 0, true, false))
        .sum()
        .backward();
  });
}

TEST(Replay, IndicesStayInRangeWhetherFewOrMany) {
  const at::Tensor table = at::randn({7, 4});
  for (const std::int64_t count : {5, 5000}) {
    const at::Tensor ids = at::arange(count).remainder(7);
    expect_faithful_replay([&] {
      at::embedding(table, ids);
      (void)table.index({ids});
      (void)table.t().index(c10::List<std::optional<at::Tensor>>({std::nullopt, ids}));
    });
  }
}

TEST(Replay, AResetRestoresInputsThatWereChangedInPlace) {
  const at::Tensor counters = at::ones({64});
  const Subject replay = make_replay(record([&] { counters.add_(1); }), {}, c10::kCPU);
  const auto size_before_a_step = [&] { return record([&] { replay.loop(1); }).inputs.at(0).high; };
  replay.loop(5);
  EXPECT_GT(size_before_a_step(), 5);
  replay.reset();
  EXPECT_EQ(size_before_a_step(), 1);
}

TEST(Replay, WorksInsideAndOutsideInferenceMode) {
  const auto step_on = [](const at::Tensor& input) {
    return [input] {
      const c10::InferenceMode inference;
      (void)input.mul_(2).t().mm(input);
    };
  };
  expect_faithful_replay(step_on(at::randn({4, 4})));
  const c10::InferenceMode inference;
  expect_faithful_replay(step_on(at::randn({4, 4})));
}

TEST(Replay, RepeatsWhatAutocastRanAndNotWhatItWasAskedFor) {
  const at::Tensor input = at::randn({4, 4});
  const Trace trace = expect_faithful_replay([&] {
    const c10::impl::ForceDispatchKeyGuard restore;
    c10::impl::tls_set_dispatch_key_excluded(c10::DispatchKey::AutocastCPU, false);
    return input.mm(input).relu();
  });
  EXPECT_EQ(operators_in(trace), "aten::_to_copy aten::_to_copy aten::mm aten::relu");
}

TEST(Replay, AMaskOfTheLowestNumberStaysFinite) {
  const at::Tensor mask = at::ones({64}, at::kDouble).mul(std::numeric_limits<double>::lowest());
  const Trace replayed = record_replay(record([&] { return mask.exp(); }));
  EXPECT_LT(replayed.inputs.at(0).low, -1e30);
}

TEST(Replay, RefusesOperatorsThatDoMoreThanCompute) {
  const at::Tensor input = at::randn({4});
  Trace trace = record([&] { return input.relu(); });
  for (const char* op : {"aten::from_file", "aten::set_", "aten::_reshape_alias_copy",
                         "perfgate_test::custom_relu"}) {
    trace.calls.front().op = op;
    EXPECT_ERROR(make_replay(trace, {}, c10::kCPU), op, "may not be replayed");
  }
  trace.calls.front().op = "aten::removed";
  EXPECT_ERROR(make_replay(trace, {}, c10::kCPU), "no operator aten::removed");
  trace.calls.front().op = "aten::mm";
  EXPECT_ERROR(make_replay(trace, {}, c10::kCPU), "takes 2 arguments");
}

TEST(Replay, RefusesEveryOperatorOfThisLibTorchThatTakesAFileOrAStorage) {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  int found = 0;
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto handle = dispatcher.findSchema(name);
    const auto reaches_out = [](const c10::Argument& argument) {
      const std::string type = argument.type()->str();
      const bool names_a_place = argument.name().find("file") != std::string::npos ||
                                 argument.name().find("path") != std::string::npos;
      return type == "Storage" || (type.starts_with("str") && names_a_place);
    };
    if (handle && std::ranges::any_of(handle->schema().arguments(), reaches_out)) {
      ++found;
      EXPECT_FALSE(may_replay(name.name)) << name.name;
    }
  }
  EXPECT_GT(found, 2);
}

TEST(Replay, RefusesTensorsThatDoNotFitTheirStorageOrThisMachine) {
  const at::Tensor input = at::randn({4});
  const auto replay_edited = [&](const std::function<void(Trace&)>& edit) {
    Trace trace = record([&] { return input.relu(); });
    edit(trace);
    return error_of([&] { make_replay(trace, {}, c10::kCPU); });
  };
  EXPECT_TRUE(mentions(replay_edited([](Trace& trace) { trace.steps[0].inputs[0].offset = 1; }),
                       {"outside storage"}));
  EXPECT_TRUE(mentions(replay_edited([](Trace& trace) { trace.tensors[0].strides = {2}; }),
                       {"outside storage"}));
  EXPECT_TRUE(
      mentions(replay_edited([](Trace& trace) { trace.tensors[0].item_bytes = 1; }), {"no dtype"}));
  EXPECT_TRUE(mentions(replay_edited([](Trace& trace) { trace.inputs[0].elements = INT64_MAX; }),
                       {"over the limit"}));
}

TEST(Replay, ZeroesATensorThatPlainCodeFilledBeforeAnOperatorReadsIt) {
  const at::Tensor values = at::ones({4});
  const Trace filled_by_hand = record([&] {
    const at::Tensor filled = values.new_empty({4});
    std::fill_n(filled.data_ptr<float>(), 4, 3);
    values.mul(filled);
  });
  EXPECT_EQ(operators_in(record_replay(filled_by_hand)),
            "aten::new_empty aten::zero_ aten::mul.Tensor");
  expect_faithful_replay([&] { values.new_empty({4}).copy_(values).sum(); });
}

TEST(Replay, RunsWithTheStoredThreadCount) {
  set_thread_count(2);
  {
    const SwitchGuard stored{SwitchStates(GlobalSettings{{"threads", "1"}})};
    EXPECT_EQ(at::get_num_threads(), 1);
  }
  EXPECT_EQ(at::get_num_threads(), 2);
  set_thread_count(1);
}

TEST(Replay, RunsUnderTheStoredSettingsAndThenPutsTodaysBack) {
  // put_ has no deterministic kernel, so it throws where one is demanded.
  const at::Tensor values = at::ones({1});
  const at::Tensor index = at::arange(1);
  const Trace trace = record([&] { values.put_(index, values.clone()); });
  EXPECT_ERROR(make_replay(trace, {{"deterministic", "on"}}, c10::kCPU), "deterministic");
  EXPECT_FALSE(at::globalContext().deterministicAlgorithms());

  const SwitchGuard today{SwitchStates(GlobalSettings{{"deterministic", "on"}})};
  EXPECT_NO_THROW(make_replay(trace, {{"deterministic", "off"}}, c10::kCPU));
  EXPECT_TRUE(at::globalContext().deterministicAlgorithms());
}

// A GPU's kernels come through the same calls.
TEST(DeviceProfile, GivesEachRunWithItsNameAndTimesInEverySession) {
  const at::Tensor square = at::ones({64, 64});
  for (int session = 0; session < 2; ++session) {
    std::vector<KernelRun> runs = profile_device(c10::kCPU, [&] {
      square.mm(square).neg();
      EXPECT_TRUE(profile_device(c10::kCPU, [] {}).empty());
    });
    const auto product = std::ranges::find(runs, "aten::mm", &KernelRun::name);
    const auto negation = std::ranges::find(runs, "aten::neg", &KernelRun::name);
    ASSERT_TRUE(product != runs.end() && negation != runs.end());
    EXPECT_LT(product->start_ns, product->end_ns);
    EXPECT_LE(product->end_ns, negation->start_ns);
  }
}

}  // namespace
}  // namespace perfgate
