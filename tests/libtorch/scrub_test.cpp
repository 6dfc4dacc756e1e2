// A trace holds none of a step's data, and replays all the same.

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <torch/library.h>

#include <span>

#include "libtorch/valid_operands.h"
#include "libtorch/values.h"
#include "model/work.h"
#include "recording.h"
#include "support/expect.h"

namespace perfgate {
namespace {

using Longs = std::vector<std::int64_t>;

at::Tensor longs(const Longs& values) { return at::tensor(at::IntArrayRef(values)); }

TORCH_LIBRARY(perfgate_scrub, library) {
  library.def("note", [](const at::Tensor& input, const std::string& /*text*/, std::int64_t /*id*/,
                         double /*score*/) { return input.neg(); });
}

/// The step's trace is the same on both sets of data, and its replay gives results of its shapes.
template <class Data = Longs>
Trace expect_same_trace(const Data& one, const Data& other, const auto& make_step) {
  Trace trace = record(make_step(one));
  EXPECT_EQ(stored_text(trace), stored_text(record(make_step(other))));
  Trace replayed_part = trace;
  std::erase_if(replayed_part.steps,
                [&](const Step& step) { return trace.calls[step.call].opaque; });
  EXPECT_EQ(count_work(record_replay(trace)), count_work(replayed_part)) << operators_in(trace);
  return trace;
}

/// For a step on one integer tensor.
Trace expect_private(const Longs& one, const Longs& other,
                     const std::function<void(const at::Tensor&)>& step) {
  return expect_same_trace(one, other, [&](const Longs& values) {
    return [&step, tensor = longs(values)] { step(tensor); };
  });
}

/// What the replay gives the last step that has this operator, as its input number `index`.
at::Tensor replayed_operand(const Trace& trace, const std::string& op, std::size_t index) {
  const Trace valid = with_valid_operands(trace);
  const auto step = std::ranges::find(valid.steps.rbegin(), valid.steps.rend(), op,
                                      [&](const Step& one) { return valid.calls[one.call].op; });
  const auto input =
      std::ranges::find(valid.inputs, step->inputs.at(index).storage, &Input::storage);
  return input == valid.inputs.end() ? at::Tensor() : make_contents(*input, at::kLong, c10::kCPU);
}

TEST(Scrubbed, TokenIdsAndPaddedLabelsLeaveNoMark) {
  const at::Tensor table = at::randn({50'000, 10}).requires_grad_();
  expect_private({31337, 4242, 49999, 7}, {1, 1, 2, 20'000}, [&](const at::Tensor& ids) {
    at::embedding(table, ids.add(-1).clamp_min(0)).sum().backward();
    table.mutable_grad().reset();
  });
  const at::Tensor scores = at::randn({4, 10}).requires_grad_();
  for (const std::int64_t padding : {-100, 255}) {
    expect_private({3, padding, 9, padding}, {0, 1, 2, 3}, [&](const at::Tensor& labels) {
      at::cross_entropy_loss(scores, labels, {}, at::Reduction::Mean, padding).backward();
      scores.mutable_grad().reset();
    });
  }
}

TEST(Scrubbed, LargeInputsGiveTheSameTraceOnAnotherDraw) {
  expect_same_trace(1, 2, [](int seed) {
    at::manual_seed(seed);
    return [table = at::randn({5000, 16}), ids = at::randint(5000, {4096}, at::kLong),
            target = at::rand({4096, 16})] {
      at::binary_cross_entropy(at::embedding(table, ids).sigmoid(), target);
      (void)ids.sort();
    };
  });
}

TEST(Scrubbed, SmallFloatTensorsLeaveNoMark) {
  expect_same_trace(1234.5, -0.001, [](double value) {
    return
        [one = at::full({1}, value), few = at::full({2, 3}, value)] { (void)few.mul(one).sqrt(); };
  });
}

TEST(Scrubbed, NumbersTakenOutWithItemLeaveNoMark) {
  const at::Tensor rows = at::ones({600, 8}).requires_grad_();
  expect_same_trace(1234.5, -0.001, [&](double value) {
    return [&, source = at::full({1}, value)] {
      const auto number = source.item<double>();
      rows.detach().mul(number).add(rows.detach(), number).clamp_max(number).fill_(number);
      at::scalar_tensor(number).normal_(number, 1);
    };
  });
  expect_private({517, 33}, {42, 400}, [&](const at::Tensor& ids) {
    for (const std::int64_t place : {0, 1}) {
      const auto id = ids[place].item<std::int64_t>();
      (rows[id].slice(0, 2, 6).sum() + rows.narrow(0, id, 3).t().roll(id).sum()).backward();
      at::arange(id, id + 5).eq(id).mul(id);
    }
    rows.mutable_grad().reset();
  });
}

TEST(Scrubbed, NumbersReadThroughAPointerKeepOnlyTheirRoughSize) {
  const at::Tensor input = at::ones({8});
  expect_same_trace(1234.5, 77.25, [&](double value) {
    return [&, value] { input.mul(value).add(static_cast<std::int64_t>(value)).fill_(value); };
  });
}

TEST(Scrubbed, RowsChosenThroughAPointerLeaveNoMarkAndStayApart) {
  const at::Tensor table = at::ones({600, 8});
  const Trace trace = expect_private({517, 33, -1}, {42, 400, 7}, [&](const at::Tensor& ids) {
    for (const std::int64_t id : std::span(ids.const_data_ptr<std::int64_t>(), 3)) {
      (void)table[id].slice(0, 2, 6).neg();
    }
  });
  EXPECT_EQ(trace.steps.back().inputs.at(0).offset, 2 * 8 + 2);
}

TEST(Scrubbed, WhatChoosesAKernelOrAShapeStays) {
  const at::Tensor input = at::ones({1, 1, 4, 4});
  const std::string text = stored_text(record([&] {
    at::gelu(input.pow(2), "tanh").div(input, "floor");
    at::upsample_bilinear2d(input, std::nullopt, false, std::vector{2.5, 2.5});
  }));
  EXPECT_TRUE(mentions(text, {"\"int:2\"", "str:tanh", "str:floor", "float:2.5"}));
}

TEST(Scrubbed, FreeTextLeavesNoMark) {
  const at::Tensor input = at::ones({1});
  expect_same_trace<std::string>("bad row in records.csv", "alice", [&](const std::string& text) {
    return [&, text] {
      RECORD_USER_SCOPE(text);
      std::vector<c10::IValue> stack{input, text, std::ssize(text), 0.1 * text.front()};
      c10::Dispatcher::singleton().findSchemaOrThrow("perfgate_scrub::note", "").callBoxed(stack);
      at::_assert_async(input, text);
      at::_functional_assert_async(input, text, input);
      EXPECT_ANY_THROW(at::gelu(input, text));
    };
  });
}

TEST(MadeUp, BagsKeepTheirNumberAndShareTheIndices) {
  const at::Tensor table = at::randn({100, 4}).requires_grad_();
  const at::Tensor ids = at::arange(12).mul(7);
  for (const std::int64_t mode : {0, 1, 2}) {
    for (const bool with_end : {false, true}) {
      const Trace trace = expect_private({0, 1, 12}, {0, 9, 12}, [&](const at::Tensor& offsets) {
        std::get<0>(at::embedding_bag(table, ids, offsets, false, mode, false, {}, with_end))
            .sum()
            .backward();
        table.mutable_grad().reset();
      });
      EXPECT_TRUE(replayed_operand(trace, "aten::_embedding_bag", 2)
                      .equal(with_end ? longs({0, 6, 12}) : longs({0, 4, 8})));
    }
  }
}

TEST(MadeUp, LengthsAndCountsGiveResultsOfTheSameShapes) {
  const at::Tensor padded = at::randn({6, 3, 5});
  expect_private({2, 6, 3}, {4, 1, 6}, [&](const at::Tensor& lengths) {
    const auto [sorted, order] = lengths.sort(0, true);
    std::get<0>(at::_pack_padded_sequence(padded.index_select(1, order), sorted, false)).tanh();
    padded.repeat_interleave(lengths, 1).tanh();
    at::segment_reduce(at::ones({11}), "max", lengths);
  });
  expect_private({1, 3, 2}, {3, 2, 1}, [&](const at::Tensor& lengths) {
    at::ctc_loss(padded.log_softmax(2), at::ones({6}, at::kLong), lengths.add(3), lengths, 0,
                 at::Reduction::Sum);
  });
  expect_private({9, 4, 9, 0}, {2, 2, 9, 5}, [&](const at::Tensor& ids) {
    std::get<0>(at::_unique2(ids)).neg();
    ids.bincount().neg();
  });
}

TEST(MadeUp, MasksSelectAsManyAsTheCasesDid) {
  const at::Tensor rows = at::randn({6, 4}).requires_grad_();
  expect_private({9, 0, 0, 9, 9, 0}, {0, 7, 7, 0, 0, 7}, [&](const at::Tensor& scores) {
    const at::Tensor mask = scores.gt(5);
    (rows.index({mask}).sum() + rows.masked_select(mask.unsqueeze(1)).sum()).backward();
    rows.mutable_grad().reset();
    const at::Tensor copy = rows.detach().clone();
    copy.index_put_({mask}, at::ones({3, 4}));
    copy.masked_scatter_(mask.unsqueeze(1), at::ones({12}));
    copy.t().index(c10::List<std::optional<at::Tensor>>({std::nullopt, mask})).tanh();
    scores.nonzero().neg();
  });
}

TEST(MadeUp, ComputedIndicesPivotsAndDivisorsAreValid) {
  const at::Tensor values = at::randn({3, 2});
  expect_private({1000, 1002, 1001}, {1002, 1002, 1000}, [&](const at::Tensor& ids) {
    const at::Tensor rows = ids.sub(1000);
    values.gather(0, rows.unsqueeze(1).expand({3, 2})).index_add(0, rows, values);
    at::one_hot(rows, 3).remainder(ids);
    at::linalg_lu_solve(at::eye(3), rows.add(1).to(at::kInt), values);
    values.index_select(0, at::arange(-4, 3).slice(0, 4));
  });
}

TEST(MadeUp, IndicesReachAboutAsMuchMemoryAsTheCases) {
  const at::Tensor table = at::ones({100'000, 1});
  const auto rows_read = [&](const at::Tensor& ids) {
    const Trace trace = record([&] { at::embedding(table, ids); });
    return std::get<0>(at::_unique2(replayed_operand(trace, "aten::embedding", 1))).numel();
  };
  EXPECT_GT(rows_read(at::randint(100'000, {4096}, at::kLong)), 3900);
  EXPECT_NEAR(rows_read(at::randint(40, {4096}, at::kLong).mul(2000)), 40, 20);
  const Trace in_order = record([&] { at::embedding(table, at::arange(4096)); });
  EXPECT_FALSE(replayed_operand(in_order, "aten::embedding", 1).defined());
}

TEST(OlderTrace, ReplaysWithTheValuesThatItHolds) {
  const at::Tensor counts = longs({1, 2});
  Trace trace = record([&] { at::repeat_interleave(counts); });
  trace.scrubbed = false;
  trace.inputs.at(0).values = {3, 4};
  EXPECT_EQ(record_replay(trace).tensors.back().sizes, Longs{7});
}

}  // namespace
}  // namespace perfgate
