// From outermost operators to a replay.

#include <algorithm>

#include "io/codec.h"
#include "io/text.h"
#include "libtorch/recorder.h"
#include "libtorch/runtime.h"
#include "sources/traces/config.h"
#include "sources/traces/report.h"
#include "sources/traces/timing.h"
#include "support/expect.h"
#include "support/fake_device.h"
#include "traces.h"

namespace perfgate::replay::traces {
namespace {

constexpr const char* kAdd = "aten::add.Tensor(Tensor self, Tensor other, *, Scalar alpha=1)";
constexpr const char* kIndexSelect = "aten::index_select(Tensor self, int dim, Tensor index)";

Plan plan_of(const Writer& trace) { return make_plan(outermost_in(trace.text())); }

std::string steps_of(const Plan& plan) {
  std::vector<std::string> steps;
  steps.reserve(plan.trace.steps.size());
  for (const Step& step : plan.trace.steps) {
    steps.push_back(to_text(step));
  }
  return join(steps, "; ");
}

Report run(Plan plan, const PassCounts& passes = {.warmup = 0, .iterations = 2}) {
  plan.trace.validate();
  FakeClock clock;  // Every operator takes one reading.
  const auto replayer = make_step_replayer(plan.trace, c10::kCPU);
  return summarise(
      plan, time_calls(plan, *replayer, *open_device(c10::kCPU), clock, passes, [](auto...) {}));
}

std::string left_out_of(const Writer& trace) {
  return describe_left_out(run(plan_of(trace)).left_out);
}

TEST(ReplayPlan, WiresResultsToLaterInputsAndTellsAReusedAddressFromASharedStorage) {
  Writer trace;
  const Value transposed = tensor(11, {3, 2}, {.strides = {1, 3}});
  trace.add(kRelu, {tensor(10, {2, 3})}, {tensor(11, {2, 3})});
  trace.add(kT, {tensor(11, {2, 3})}, {transposed});
  trace.add(kMm, {tensor(10, {2, 3}, {.offset = 6}), transposed}, {tensor(12, {2, 2})});
  trace.add(kRelu, {tensor(12, {2, 2})}, {tensor(11, {2, 2})});
  trace.add(kRelu, {longs(11, {2})}, {longs(13, {2})});
  trace.add(kRelu, {tensor(12, {5})}, {tensor(13, {5})});
  const Plan plan = plan_of(trace);
  EXPECT_EQ(steps_of(plan),
            "0 0 > 1; 1 1 > 1; 2 0@6 1 > 2 ! 1; 3 2 > 3 ! 2 3; 4 4 > 5 ! 5; 5 6 > 7 ! 7");
  EXPECT_EQ(plan.trace.inputs.front().elements, 12);
  EXPECT_EQ(run(plan).replayed, 6);

  // What an operator made inside itself is not the earlier result that had its address.
  trace.add(kRelu, {}, {tensor(13, {5})}, trace.add(kRelu, {tensor(10, {5})}, {tensor(14, {5})}));
  trace.add(kRelu, {tensor(13, {5})}, {tensor(15, {5})});
  EXPECT_TRUE(steps_of(plan_of(trace)).ends_with("5 0 > 8 ! 8; 5 9 > 10 ! 10"));
}

TEST(ReplayPlan, IndicesSpanWhatTheyIndexAndSuitEveryUse) {
  const auto range_of_first_input = [](const Writer& trace) {
    const Plan plan = plan_of(trace);
    EXPECT_EQ(describe_left_out(run(plan).left_out), "");
    const auto input = std::ranges::find(plan.trace.inputs, 500, &Input::elements);
    return fmt::format("{}..{}", input->low, input->high);
  };
  const auto select = [](Writer& trace, std::int64_t rows) {
    trace.add(kIndexSelect, {tensor(rows, {rows}), integer(0), longs(2, {500})},
              {tensor(3, {500})});
  };
  Writer trace;
  trace.add("aten::clone(Tensor self)", {longs(1, {500})}, {longs(2, {500})});
  select(trace, 90);
  EXPECT_EQ(range_of_first_input(trace), "0..89");
  select(trace, 40);
  EXPECT_EQ(range_of_first_input(trace), "0..39");
  trace.next_range = R"({"1":[5,1000]})";
  select(trace, 30);
  EXPECT_EQ(range_of_first_input(trace), "5..29");
  trace.add(kAdd, {longs(2, {500}), longs(2, {500}), integer(1)}, {longs(4, {500})});
  EXPECT_EQ(range_of_first_input(trace), "0..0");
}

TEST(ReplayPlan, OffsetsAscendAndPackedLengthsAddUp) {
  Writer trace;
  trace.add("aten::embedding_bag(Tensor weight, Tensor indices, Tensor offsets)",
            {tensor(1, {9, 2}), longs(2, {12}), longs(3, {4})});
  trace.add("aten::_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first)",
            {tensor(4, {3, 5, 2}), longs(5, {3}), flag(true)}, {tensor(6, {10, 2}), longs(7, {5})});
  const Plan plan = plan_of(trace);
  EXPECT_EQ(plan.trace.inputs.at(2).values, (std::vector<double>{0, 3, 6, 9}));
  EXPECT_EQ(plan.trace.inputs.at(4).values, (std::vector<double>{5, 3, 2}));
  EXPECT_EQ(run(plan).replayed, 2);
}

TEST(ReplayPlan, AdaptsAStaleSchemaOnlyWhereThatChangesNothing) {
  const auto bound = [](const char* schema, const std::vector<Value>& more) {
    std::vector<Value> inputs{tensor(1, {2, 2})};
    inputs.insert(inputs.end(), more.begin(), more.end());
    Writer trace;
    trace.add(schema, inputs);
    const Plan plan = plan_of(trace);
    std::string text = plan.trace.calls[0].op;
    for (const Argument& argument : plan.trace.calls[0].args) {
      text += " " + to_text(argument);
    }
    return run(plan).replayed == 1 ? text : plan.operators[0].problem;
  };
  EXPECT_EQ(bound("aten::gelu(Tensor self) -> Tensor", {}), "aten::gelu tensor:0 str:none");
  EXPECT_EQ(bound("aten::relu(Tensor input)", {}), "aten::relu tensor:0");
  EXPECT_EQ(bound("aten::relu(Tensor self, int[2]? gone=[1, 1])", {none()}), "aten::relu tensor:0");
  EXPECT_EQ(bound("aten::view.SymInt(Tensor(a) self, SymInt[] size)", {integers({4})}),
            "aten::view tensor:0 ints:4");
  EXPECT_EQ(bound("aten::relu(Tensor self, int gone)", {integer(1)}),
            "it has no argument gone in this LibTorch");
  EXPECT_EQ(bound("aten::mm(Tensor self)", {}), "it needs the argument mat2 in this LibTorch");
  EXPECT_TRUE(mentions(bound(kMm, {integer(1)}), {"mat2 is of type Tensor", "but int"}));
  EXPECT_EQ(bound(kMm, {}), "the trace has 1 values for its 2 arguments");

  EXPECT_EQ(bound("aten::max_pool1d(Tensor self, int kernel_size)", {integer(2)}),
            "aten::max_pool1d tensor:0 ints:2 ints ints:0 ints:1 bool:0");
  EXPECT_EQ(
      bound("aten::index.Tensor(Tensor self, Tensor?[] indices)", {list({none(), longs(2, {1})})}),
      "aten::index.Tensor tensor:0 optional_tensors:-1,1");
  EXPECT_TRUE(mentions(bound("aten::mul.Tensor(Tensor self, Scalar other)", {integer(2)}),
                       {"other is of type Tensor", "but int"}));
  EXPECT_TRUE(mentions(bound("aten::sum(Tensor self, *, ScalarType? dtype=None)", {integer(999)}),
                       {"dtype is of type ScalarType?"}));
}

TEST(ReplayConfig, HasEachDistinctCallOnceWithItsStridesAndIndexRange) {
  Writer trace;
  for (const std::int64_t storage : {10, 20}) {
    trace.add(kIndexSelect,
              {tensor(storage, {7, 2}, {.strides = {1, 7}}), integer(0), longs(storage + 1, {3})});
  }
  trace.add(kRelu, {tensor(1, {4}, {.dtype = "c10::Float8_e5m2"})});
  Plan plan = plan_of(trace);
  const Config config = make_config(plan);
  EXPECT_EQ(config.cases, 1);
  EXPECT_TRUE(mentions(plan.operators[2].problem, {"no dtype float8_e5m2"}));
  const JsonNode entry = JsonNode::parse(config.text, "config").at("aten::index_select");
  const auto args = entry.at("config").items().at(0).at("input").items().at(0).at("args").items();
  EXPECT_EQ(decode<Sizes>(args.at(0).at("strides")), (Sizes{1, 7}));
  EXPECT_EQ(decode<Sizes>(args.at(2).at("value_range")), (Sizes{0, 6}));
}

TEST(ReplayRun, ListsWhatItCannotReplayAndRunsWhatFollows) {
  const std::vector<std::pair<std::string, std::string>> reasons{
      {"triton_poi_fused_0", "a Triton kernel"},
      {"c10d::allreduce_(Tensor self)", "a collective"},
      {"fbgemm::lookup(Tensor self)", "a custom operator"},
      {"aten::set_(Tensor self)", "does more than compute"},
      {"aten::removed(Tensor self)", "no such operator"},
      {"aten::_cudnn_init_dropout_state(Tensor self)", "needs the argument"},
      {"aten::_nested_tensor_size(Tensor self)", "no kernel for it on this device"},
      {"aten::trace(Tensor self)", "it threw: trace: expected a matrix"}};
  for (const auto& [head, reason] : reasons) {
    Writer trace;
    trace.add(head, {tensor(1, {4})}, {tensor(2, {2, 2})});
    trace.add(kMm, {tensor(2, {2, 2}), tensor(2, {2, 2})}, {tensor(3, {2, 2})});
    const Report report = run(plan_of(trace));
    EXPECT_EQ(fmt::format("{} of {}", report.replayed, report.operators), "1 of 2") << head;
    EXPECT_TRUE(mentions(describe_report(report), {head.substr(0, head.find('(')), reason}));
  }
}

TEST(ReplayRun, AResultThatDiffersFromTheTraceIsReplacedAndNoViewLeavesItsStorage) {
  Writer trace;
  trace.add(kRelu, {tensor(1, {4})}, {tensor(2, {1000, 1000})});
  trace.add(kRelu, {tensor(2, {1000, 1000})}, {longs(3, {1000, 1000})});
  trace.add(kIndexSelect, {tensor(1, {4}), integer(0), longs(3, {9})}, {tensor(4, {9})});
  EXPECT_EQ(left_out_of(trace), "");

  // This operator checks no bounds, and here says that it gave more than it had.
  const Value beyond = tensor(4, {1 << 20});
  trace.add("aten::_reshape_alias(Tensor self, SymInt[] size, SymInt[] stride)",
            {tensor(4, {9}), integers({1 << 20}), integers({1})}, {beyond});
  trace.add("aten::zero_(Tensor(a!) self)", {beyond}, {beyond});
  const Plan plan = plan_of(trace);
  EXPECT_EQ(plan.stand_ins.at(plan.trace.steps.back().inputs.at(0).storage).elements, 1 << 20);
  EXPECT_TRUE(mentions(left_out_of(trace), {"aten::zero_", "reaches outside storage"}));
}

TEST(ReplayRun, ACudaTraceRunsOnTheCpuWithItsNumbersWrapped) {
  Writer trace("1.0.1");
  const Value scalar = tensor(1, {}, {.device = "cuda:3"});
  trace.add("aten::ones(SymInt[] size, *, Device? device=None, bool? pin_memory=None)",
            {integers({}), {"Device", "\"cuda:3\""}, flag(true)}, {scalar});
  trace.add(kAdd, {scalar, tensor(2, {}, {.dtype = "double"}), integer(1)},
            {tensor(3, {}, {.device = "cuda:3"})});
  trace.add("aten::_foreach_add_.ScalarList(Tensor(a!)[] self, Scalar[] scalars)",
            {list({scalar, scalar}), list({{"Double", "0.5"}, integer(2)})});
  Report report;
  const Trace seen = record_trace(c10::kCPU, [&] { report = run(plan_of(trace)); }).trace;
  EXPECT_EQ(report.replayed, 3);
  const auto add = std::ranges::find(seen.calls, "aten::add.Tensor", &Call::op);
  ASSERT_NE(add, seen.calls.end());
  EXPECT_EQ(seen.tensors.at(add->outputs.at(0)).dtype, "float");
}

TEST(ReplayRun, GroupsTimesByOperatorAndShapesAndRunsEachPassOnce) {
  Writer trace;
  trace.add(kRelu, {tensor(1, {4})}, {tensor(2, {4})});
  trace.add(kRelu, {tensor(1, {2, 2})}, {tensor(3, {2, 2})});
  trace.add(kRelu, {tensor(3, {2, 2}, {.strides = {1, 2}})}, {tensor(4, {2, 2})});
  Report report;
  const auto replay = [&] { report = run(plan_of(trace), {.warmup = 2, .iterations = 3}); };
  const Trace seen = record_trace(c10::kCPU, replay).trace;
  EXPECT_EQ(std::ranges::count(seen.steps, "aten::relu",
                               [&](const Step& step) { return seen.calls[step.call].op; }),
            3 * 5);
  ASSERT_EQ(report.times.size(), 2U);
  EXPECT_EQ(report.times[0].inputs, std::vector<std::string>{"float[2, 2]"});
  EXPECT_EQ(report.times[0].calls, 2);
  EXPECT_EQ(report.times[0].total_ns, 2 * FakeClock::kReadingNs);
  EXPECT_EQ(report.total_ns, 3 * FakeClock::kReadingNs);
  EXPECT_TRUE(mentions(describe_report(report), {"66.7%", "33.3%", "aten::relu  float[4]\n"}));
}

TEST(ReplayRun, OnAGpuTheTimeIsTheKernelsAndAPassWithAFailureIsDropped) {
  struct Launcher : StepReplayer {
    void prepare(std::size_t /*step*/) override { gpu.launch(7'000'000); }
    void call(std::size_t step) override {
      if (step == 1 && passes == 2) {
        throw Error("in the second pass");
      }
      gpu.launch(passes <= 2 ? 9'000'000 : 1'000'000);
    }
    [[nodiscard]] Sizes misfits(std::size_t /*step*/) const override { return {}; }
    void finish(std::size_t /*step*/) override {}
    void add_input(const Input& /*input*/) override {}
    void restore_inputs() override { ++passes; }

    FakeClock clock;
    FakeGpu gpu{clock};
    int passes = 0;
  } launcher;
  Writer trace;
  trace.add(kRelu, {tensor(1, {4})});
  trace.add(kRelu, {tensor(1, {4})});
  Plan plan = plan_of(trace);
  std::string told;
  const OnStep tell = [&](std::int64_t step, std::int64_t passes) {
    told += fmt::format("{}:{} ", passes, step);
  };
  EXPECT_EQ(time_calls(plan, launcher, launcher.gpu, launcher.clock, {0, 2}, tell),
            std::vector<double>{1'000'000});
  EXPECT_EQ(plan.operators[1].problem, "it threw: in the second pass");
  EXPECT_EQ(told, "0:0 0:1 0:-1 1:0 1:1 1:-1 0:0 0:1 0:-1 1:0 1:1 1:-1 ");
}

}  // namespace
}  // namespace perfgate::replay::traces
