#include <dpnn/linear.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/optim/sgd.h>

#include "autocast.h"
#include "oracle.h"

namespace dpnn::test {
namespace {

class DpnnGradSample : public OnDevice {
 protected:
  static dpnn::Linear make_layer(const dpnn::LinearOptions& options = {4, 4}) {
    return on_device(dpnn::Linear(options));
  }
};

c10::weak_intrusive_ptr<c10::StorageImpl> watch_rows(const Tensor& parameter) {
  return dpnn::grad_sample(parameter).storage().getWeakStorageImpl();
}

TEST_P(DpnnGradSample, ThrowsWhereNoBackwardHasRun) {
  auto layer = make_layer(dpnn::LinearOptions(4, 4).bias(false));
  const auto output = layer(randn({3, 4}));
  for (const auto& tensor : {layer->weight, layer->bias, output, randn({4})}) {
    EXPECT_TRUE(is_refused(tensor, "no per-sample gradients"));
  }
}

TEST_P(DpnnGradSample, ALaterBackwardReplacesAndNeverOverwrites) {
  auto layer = make_layer();
  loss_of(layer(randn({3, 4}))).backward();
  const auto held = dpnn::grad_sample(layer->weight);
  const auto held_values = held.clone();
  for (const std::int64_t batch : {3, 5}) {
    const auto before = layer->weight.grad().clone();
    const auto input = randn({batch, 4});
    loss_of(layer(input)).backward();
    expect_rows_match_loop(layer, input, kOnce);
    EXPECT_TRUE(close(dpnn::grad_sample(layer->weight).sum(0), layer->weight.grad() - before));
  }
  EXPECT_TRUE(close(held, held_values, 0));
}

TEST_P(DpnnGradSample, ARetainedGraphReplacesToo) {
  auto layer = make_layer();
  const auto input = randn({3, 4});
  const auto loss = loss_of(layer(input));
  loss.backward({}, /*retain_graph=*/true);
  loss.backward();
  expect_rows_match_loop(layer, input, kOnce);
}

TEST_P(DpnnGradSample, DoesNotAliasTheCallersGradient) {
  auto layer = make_layer();
  const auto gradient = randn({3, 4});
  const auto values = gradient.clone();
  layer(randn({3, 4})).backward(gradient);
  gradient.zero_();
  EXPECT_TRUE(close(dpnn::grad_sample(layer->bias), values, 0));
}

TEST_P(DpnnGradSample, IsFreedByTheNextBackwardByZeroGradAndWithTheLayer) {
  auto layer = make_layer();
  const auto backward = [&] {
    loss_of(layer(randn({3, 4}))).backward();
    return watch_rows(layer->weight);
  };
  const auto first = backward();
  EXPECT_FALSE(first.expired());
  const auto second = backward();
  EXPECT_TRUE(first.expired());
  layer->zero_grad();
  EXPECT_TRUE(second.expired());
  const auto third = backward();
  layer = nullptr;
  EXPECT_TRUE(third.expired());
}

TEST_P(DpnnGradSample, ThrowsAfterEveryKindOfZeroGrad) {
  auto layer = make_layer();
  torch::optim::SGD optimizer(layer->parameters(), 0.1);
  for (const bool set_to_none : {false, true}) {
    for (const bool by_optimizer : {false, true}) {
      const auto input = randn({3, 4});
      loss_of(layer(input)).backward();
      expect_rows_match_loop(layer, input, kOnce);
      optimizer.step();
      EXPECT_EQ(dpnn::grad_sample(layer->weight).size(0), 3);
      if (by_optimizer) {
        optimizer.zero_grad(set_to_none);
      } else {
        layer->zero_grad(set_to_none);
      }
      EXPECT_TRUE(is_refused(layer->weight, "zero_grad"));
      EXPECT_TRUE(is_refused(layer->bias, "zero_grad"));
    }
  }
}

TEST_P(DpnnGradSample, IgnoresPassesThatLeaveGradAlone) {
  auto layer = make_layer();
  const auto input = randn({3, 4});
  loss_of(layer(input)).backward({}, {}, false, at::TensorList(layer->parameters()));
  const auto other = randn({5, 4}).requires_grad_();
  torch::autograd::grad({loss_of(layer(other))}, {layer->weight, layer->bias});
  loss_of(layer(other)).backward({}, {}, false, at::TensorList(other));
  expect_rows_match_loop(layer, input, kOnce);
}

TEST_P(DpnnGradSample, WorksBesideTheUsersHooks) {
  auto layer = make_layer();
  expect_matches_twin(layer, randn({3, 4}), kOnce);
  int calls = 0;
  layer->weight.register_hook([&](const Tensor& /*grad*/) { ++calls; });
  expect_matches_twin(layer, randn({2, 4}), kOnce);
  EXPECT_EQ(calls, 1);
}

TEST_P(DpnnGradSample, RefusesUsesWithDifferentBatchSizes) {
  auto layer = make_layer();
  loss_of(layer(randn({3, 4})) + layer(randn({1, 4}))).backward();
  EXPECT_TRUE(is_refused(layer->weight, "batches of"));
  expect_matches_twin(layer, randn({3, 4}), kOnce);
}

TEST_P(DpnnGradSample, RefusesAParameterAlsoUsedOutsideDpnn) {
  auto layer = make_layer();
  (loss_of(layer(randn({3, 4}))) + layer->weight.square().sum()).backward();
  EXPECT_TRUE(is_refused(layer->weight, "outside dpnn"));
  EXPECT_EQ(dpnn::grad_sample(layer->bias).size(0), 3);
  layer->bias.square().sum().backward();
  EXPECT_TRUE(is_refused(layer->bias, "outside dpnn"));
  layer(randn({3, 4}).mm(layer->weight)).backward(randn({3, 4}));
  EXPECT_TRUE(is_refused(layer->weight, "outside dpnn"));
}

TEST_P(DpnnGradSample, RefusesAnOutsideUseByTheLastOperatorOrUnderAutocast) {
  auto layer = make_layer();
  layer(randn({3, 4})).sum(0).dot(layer->bias).backward();
  EXPECT_TRUE(is_refused(layer->bias, "outside dpnn"));
  torch::autograd::backward({layer(randn({3, 4})), layer->bias}, {randn({3, 4}), randn({4})});
  EXPECT_TRUE(is_refused(layer->bias, "outside dpnn"));

  layer->zero_grad();
  const auto twice = [&](const Tensor& input) {
    return at::linear(layer(input), layer->weight, layer->bias);
  };
  loss_of(under_autocast(twice, randn({3, 4}))).backward();
  EXPECT_TRUE(is_refused(layer->weight, "outside dpnn"));
  EXPECT_TRUE(is_refused(layer->bias, "outside dpnn"));
}

INSTANTIATE_TEST_SUITE_P(, DpnnGradSample, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
