#include <dpnn/position_embedding.h>
#include <dpnn/rms_norm.h>
#include <torch/types.h>

#include "oracle.h"

namespace dpnn::test {
namespace {

class DpnnCustomLayer : public OnDevice {
 protected:
  /// `formula` gives the output from an input and the weight.
  template <class Layer, class Formula>
  static void expect_follows(const Layer& layer, const Tensor& input, Formula formula) {
    const auto twin = std::make_shared<torch::nn::Module>();
    const Tensor weight =
        twin->register_parameter("weight", layer->weight.detach().to(at::kCPU, at::kDouble));
    expect_matches_twin(bind_one(layer, kOnce),
                        {twin, [=](const Tensors& in) { return Tensors{formula(in[0], weight)}; }},
                        {{input}});
  }
};

TEST_P(DpnnCustomLayer, RmsNormFollowsItsFormula) {
  auto layer = on_device(RMSNorm(RMSNormOptions({3, 4}).eps(0.01)));
  layer->weight.detach().normal_();
  const auto formula = [](const Tensor& x, const Tensor& weight) {
    return x * (x.square().mean({-2, -1}, true) + 0.01).rsqrt() * weight;
  };
  expect_follows(layer, randn({5, 3, 4}).requires_grad_(), formula);
  expect_follows(layer, randn({5, 2, 6, 3, 4}), formula);
  loss_of(layer(randn({3, 4}))).backward();
  EXPECT_EQ(grad_sample(layer->weight).size(0), 1);
}

TEST_P(DpnnCustomLayer, ThePositionTableIsSharedByTheBatch) {
  auto layer = on_device(PositionEmbedding(6, 4));
  for (const std::int64_t length : {6, 3}) {
    expect_follows(
        layer, randn({3, length, 4}).requires_grad_(),
        [](const Tensor& x, const Tensor& table) { return x + table.slice(0, 0, x.size(1)); });
  }
  EXPECT_TRUE(throws([&] { layer(randn({3, 7, 4})); }, "a length of at most 6"));
}

TEST_P(DpnnCustomLayer, IsSwitchedClonedAndZeroedLikeAnyOther) {
  auto layer = on_device(RMSNorm(4));
  set_grad_sample_enabled(*layer, false);
  loss_of(layer(randn({3, 4}))).backward();
  EXPECT_TRUE(layer->weight.grad().defined());
  EXPECT_TRUE(is_refused(layer->weight, "no per-sample gradients"));

  RMSNorm copy(std::dynamic_pointer_cast<RMSNormImpl>(layer->clone()));
  EXPECT_FALSE(copy->weight.is_same(layer->weight));
  loss_of(copy(randn({3, 4}))).backward();
  EXPECT_EQ(grad_sample(copy->weight).size(0), 3);
  copy->zero_grad();
  EXPECT_TRUE(is_refused(copy->weight, "no per-sample gradients"));
}

INSTANTIATE_TEST_SUITE_P(, DpnnCustomLayer, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
