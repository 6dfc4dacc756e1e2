// Ways for the batch to leave the losses without clipping or noise.

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/instancenorm.h>

#include "loop.h"
#include "map/sample_axis.h"

namespace dpnn::test {
namespace {

constexpr const char* kWrites = "writes what it sees of the batch";

class DpnnSideDoors : public InFloat64 {
 protected:
  void SetUp() override {
    InFloat64::SetUp();
    if (!IsSkipped()) {
      layer = add(torch::nn::Linear(4, 4));
      x = doubles({6, 4});
      buffer = doubles({4});
    }
  }

  /// `act` comes before the model. With `alone`, a value is read first, so that nothing is mapped.
  void step(const std::function<void(const Tensor&)>& act, bool alone) {
    PrivacyEngine(parameters, PrivacyEngineOptions(1, 1, 6))
        .backward(
            [&](const Tensor& in) {
              if (alone) {
                (void)in.sum().item<double>();
              }
              act(in);
              return each(layer(in));
            },
            x);
  }

  torch::nn::Linear layer{nullptr};
  Tensor x;
  Tensor buffer;
  Warnings warnings;
};

TEST_P(DpnnSideDoors, AWriteOfTheBatchIsRefusedAndUndone) {
  const Tensor buffer_before = buffer.clone();
  const Tensor bias_before = layer->bias.detach().clone();
  bool is_set = false;
  const std::vector<std::function<void(const Tensor&)>> writes{
      [&](const Tensor& in) { buffer.lerp_(in.mean(0), 0.1); },
      [&](const Tensor& in) { buffer.mul_(0.9).slice(0, 1, 3).add_(in.sum()); },
      [&](const Tensor& in) { at::sum_out(buffer, in, 0); },
      [&](const Tensor& in) { buffer.index_put_({in.argmax(1)}, buffer.new_ones({1})); },
      [&](const Tensor& in) { buffer.set_(in.mean(0)); },
      [&](const Tensor& in) { layer->bias.set_data(in.mean(0)); },
      [&](const Tensor& in) { layer->bias.set_data(at::full({4}, in.sum().item(), in.options())); },
      [&](const Tensor& in) { at::_foreach_add_({buffer}, {in.mean(0)}); },
      [&](const Tensor& in) {
        if (!std::exchange(is_set, true)) {
          layer->bias.data().copy_(in.mean(0));
        }
      }};
  for (const bool alone : {false, true}) {
    for (std::size_t index = 0; index < writes.size(); ++index) {
      is_set = false;
      EXPECT_TRUE(throws([&] { step(writes[index], alone); }, kWrites)) << index << " " << alone;
      EXPECT_TRUE(buffer.equal(buffer_before) && layer->bias.equal(bias_before)) << index;
    }
  }
}

TEST_P(DpnnSideDoors, StockLayersThatRecordTheBatchAreRefused) {
  auto batch_norm = add(torch::nn::BatchNorm1d(4));
  auto instance_norm =
      add(torch::nn::InstanceNorm1d(torch::nn::InstanceNorm1dOptions(2).track_running_stats(true)));
  auto table = add(torch::nn::Embedding(torch::nn::EmbeddingOptions(4, 4).max_norm(0.1)));
  const Tensor table_before = table->weight.detach().clone();
  EXPECT_TRUE(throws([&] { step([&](const Tensor& in) { batch_norm(in); }, false); },
                     "aten::batch_norm writes"));
  EXPECT_TRUE(
      throws([&] { step([&](const Tensor& in) { instance_norm(in.view({-1, 2, 2})); }, false); },
             "aten::instance_norm writes"));
  EXPECT_TRUE(throws([&] { step([&](const Tensor& in) { table(in.argmax(1)); }, false); },
                     "aten::embedding_renorm_ writes"));
  EXPECT_TRUE(close(batch_norm->running_var, at::ones({4}), 0));
  EXPECT_EQ(batch_norm->num_batches_tracked.item<int>(), 0);
  EXPECT_TRUE(table->weight.equal(table_before));
}

TEST_P(DpnnSideDoors, AWriteInTheBackwardPassIsRefused) {
  const auto losses = [&](const Tensor& in) {
    const Tensor output = layer(in);
    output.register_hook([&](const Tensor& grad) { buffer.add_(grad.sum(0)); });
    return each(output);
  };
  EXPECT_TRUE(throws([&] { clipped_sum(parameters, losses, x, 1); }, kWrites));
}

TEST_P(DpnnSideDoors, ATensorThatIsKeptIsErasedAndCannotBeReadByALaterCall) {
  for (const bool alone : {false, true}) {
    warnings.texts.clear();
    Tensor kept;
    step([&](const Tensor& in) { kept = in.mean(0); }, alone);
    EXPECT_TRUE(map::storing(kept).isnan().all().item<bool>());
    EXPECT_NE(testing::PrintToString(warnings.texts).find("values were erased"), std::string::npos);

    kept = buffer;
    EXPECT_TRUE(throws([&] { step([&](const Tensor& in) { kept = kept + in.mean(0); }, alone); },
                       "an earlier call of the losses computed"));
  }
  EXPECT_FALSE(x.isnan().any().item<bool>() || buffer.isnan().any().item<bool>());
}

TEST_P(DpnnSideDoors, ViewsCachesAndTermsKeptWithinACallAreLeftAlone) {
  const Tensor before = buffer.clone();
  Tensor cache;
  Tensor penalty;
  Tensor table = buffer.to(at::kFloat);
  const Tensor graph = at::eye(4, buffer.options()).to_sparse_csr();
  const auto losses = [&](const Tensor& in) {
    cache = cache.defined() ? cache : in.new_ones({4}).cumsum(0) * graph.values();
    table = table.type_as(in);
    const Tensor output = layer(in * buffer.expand_as(in) + cache * table);
    penalty = output.square().sum(1);
    return each(output) + penalty;
  };
  const Tensor sum = clipped_sum(parameters, losses, x, 1);
  EXPECT_LT(distance(sum, clip_and_sum(rows_by_loop(parameters, losses, x), 1)), 1e-9);
  EXPECT_TRUE(buffer.equal(before) && close(table, before));
  EXPECT_TRUE(close(graph.to_dense(), at::eye(4), 0));
}

TEST_P(DpnnSideDoors, AWriteOfNoDataHappensOnceInAStepOfAnySize) {
  const Tensor calls = buffer.new_zeros({});
  const auto losses = [&](const Tensor& in) { return each(layer(in * calls.add_(1))); };
  PrivacyEngine engine(parameters, PrivacyEngineOptions(1, 0, 1).max_physical_batch(2));
  engine.backward(losses, x);
  const Tensor sum = flat_grads(parameters);
  EXPECT_EQ(calls.item<int>(), 1);
  engine.backward(losses, x.slice(0, 0, 0));
  EXPECT_EQ(calls.item<int>(), 2);
  const auto first = [&](const Tensor& in) { return each(layer(in)); };
  EXPECT_LT(distance(sum, clipped_sum(parameters, first, x, 1)), 1e-9);

  EXPECT_TRUE(throws([&] { step([&](const Tensor& /*in*/) { calls.add_(1); }, true); },
                     "a sample could choose"));
  const auto if_all_are_small = [&](const Tensor& in) {
    if (in.lt(99).all().item<bool>()) {
      calls.add_(1);
    }
  };
  EXPECT_TRUE(throws([&] { step(if_all_are_small, false); }, "a sample could choose"));
  EXPECT_EQ(calls.item<int>(), 2);
}

INSTANTIATE_TEST_SUITE_P(, DpnnSideDoors, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
