#include <dpnn/conv.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/serialize.h>

#include <array>
#include <sstream>
#include <string>
#include <vector>

#include "autocast.h"
#include "oracle.h"

namespace dpnn::test {
namespace {

const std::array<torch::nn::detail::conv_padding_mode_t, 4> kPaddingModes{
    torch::kZeros, torch::kReflect, torch::kReplicate, torch::kCircular};

class DpnnConv : public OnDevice {
 protected:
  static dpnn::Conv2d make_layer(const Conv2dOptions& options = {4, 4, {2, 3}}) {
    return on_device(dpnn::Conv2d(options));
  }

  template <class Layer, std::size_t Axes>
  static void check_random_layer(unsigned seed) {
    Dice dice(seed);
    const auto per_axis = [&](std::int64_t least, std::int64_t most) {
      std::array<std::int64_t, Axes> values{};
      for (auto& value : values) {
        value = dice.between(least, most);
      }
      return torch::ExpandingArray<Axes>(values);
    };
    const auto groups = dice.between(1, 3);
    const auto in_channels = groups * dice.between(1, 3);
    const auto out_channels = groups * dice.between(1, dice.one_in(2) ? 2 : 12);
    torch::nn::ConvOptions<Axes> options(in_channels, out_channels, per_axis(1, 3));
    options.groups(groups).bias(!dice.one_in(3)).dilation(per_axis(1, 2));
    options.padding_mode(kPaddingModes.at(dice.one_in(3) ? 0 : seed % kPaddingModes.size()));
    if (dice.one_in(3)) {
      options.padding(torch::kSame);
    } else if (options.stride(per_axis(1, 3)); dice.one_in(4)) {
      options.padding(torch::kValid);
    } else {
      options.padding(per_axis(0, 3));
    }
    std::vector<std::int64_t> sizes{dice.between(1, 4), in_channels};
    for (std::size_t axis = 0; axis < Axes; ++axis) {
      sizes.push_back(dice.between(5, Axes == 3 ? 6 : 11));
    }
    const auto layer = on_device(Layer(options));
    SCOPED_TRACE(c10::str("seed ", seed, ", ", *layer, ", input ", at::IntArrayRef(sizes)));
    auto input = randn(sizes);
    if (dice.one_in(3)) {
      input = input.movedim(1, -1).contiguous().movedim(-1, 1);
    }
    expect_matches_twin(layer, input.requires_grad_(dice.one_in(2)), kOnce);
  }
};

TEST_P(DpnnConv, MatchesTheLoopForRandomShapesAndOptions) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    check_random_layer<dpnn::Conv1d, 1>(seed);
    check_random_layer<dpnn::Conv2d, 2>(seed);
    check_random_layer<dpnn::Conv3d, 3>(seed);
  }
}

TEST_P(DpnnConv, MatchesTheLoopWhenDepthwise) {
  for (const std::int64_t multiplier : {1, 2}) {
    expect_matches_twin(make_layer(Conv2dOptions(8, 8 * multiplier, 3).groups(8).padding(1)),
                        randn({3, 8, 7, 6}).requires_grad_(), kOnce);
  }
}

TEST_P(DpnnConv, MatchesTheLoopWhenTheBatchIsSplitUnevenly) {
  auto layer = make_layer(Conv2dOptions(2, 2, 2).stride(50));
  layer->to(at::kDouble);
  expect_matches_twin(layer, randn({5, 2, 400, 400}).to(at::kDouble), kOnce);
}

TEST_P(DpnnConv, SumsReusedAndTiedParameters) {
  for (const std::int64_t channels : {2, 8}) {
    auto first = make_layer({channels, channels, {2, 3}});
    const auto input = randn({3, channels, 6, 7});
    expect_matches_twin(first, input, kTwice);
    auto second = make_layer({channels, channels, {2, 3}});
    second->weight = first->weight;
    second->bias = first->bias;
    loss_of(second(first(input).tanh())).backward();
    expect_rows_match_loop(first, input, kTwice);
  }
}

TEST_P(DpnnConv, TakesAnEmptyBatch) {
  auto layer = make_layer({4, 8, 3});
  expect_matches_twin(layer, randn({0, 4, 5, 5}).requires_grad_(), kOnce);
  EXPECT_TRUE(close(layer->weight.grad(), torch::zeros({8, 4, 3, 3})));
}

TEST_P(DpnnConv, TakesBroadcastAndNonContiguousTensors) {
  for (const std::int64_t channels : {2, 8}) {
    auto layer = make_layer({4, channels, {2, 3}});
    for (const auto& input :
         {randn({1, 4, 5, 6}).expand({3, 4, 5, 6}), randn({3, 1, 5, 1}).expand({3, 4, 5, 6}),
          randn({6, 4, 5, 3}).permute({3, 1, 2, 0}), randn({3, 4, 5, 13}).slice(3, 1, 13, 2)}) {
      expect_matches_twin(layer, input, kOnce);
      expect_matches_twin(layer, input, [](auto& conv, const Tensor& x) { return conv(x).sum(3); });
    }
  }
}

TEST_P(DpnnConv, TakesAChannelsLastWeight) {
  auto layer = make_layer();
  layer->weight.set_data(layer->weight.detach().contiguous(at::MemoryFormat::ChannelsLast));
  expect_matches_twin(layer, randn({3, 4, 5, 6}).requires_grad_(), kOnce);
}

TEST_P(DpnnConv, TreatsAnUnbatchedInputAsABatchOfOne) {
  const auto unbatched = [](auto& conv, const Tensor& input) { return conv(input[0]).relu_(); };
  expect_matches_twin(on_device(dpnn::Conv1d(2, 3, 2)), randn({1, 2, 5}), unbatched);
  expect_matches_twin(on_device(dpnn::Conv3d(2, 3, 2)), randn({1, 2, 3, 4, 5}), unbatched);
  for (const auto& mode : kPaddingModes) {
    expect_matches_twin(make_layer(Conv2dOptions(2, 3, 2).padding(torch::kSame).padding_mode(mode)),
                        randn({1, 2, 4, 5}).requires_grad_(), unbatched);
  }
}

TEST_P(DpnnConv, AllowsAnInPlaceOperatorOnItsOutput) {
  const auto in_place = [](auto& conv, const Tensor& input) { return conv(input).relu_(); };
  expect_matches_twin(on_device(dpnn::Conv1d(2, 3, 2)), randn({3, 2, 5}), in_place);
  expect_matches_twin(make_layer(), randn({3, 4, 5, 5}), in_place);
}

TEST_P(DpnnConv, RefusesBadInputs) {
  auto layer = make_layer();
  EXPECT_TRUE(throws([&] { layer(randn({4, 5})); }, "dpnn::Conv2d: expected a 3D"));
  EXPECT_TRUE(throws([&] { layer(randn({2, 3, 5, 5})); }, "to have 4 channels"));
  EXPECT_TRUE(throws([&] { layer(randn({2, 4, 5, 2})); }, "Kernel size"));
  EXPECT_THROW(layer(randn({2, 4, 5, 5}).to(at::kDouble)), c10::Error);
  const auto input = randn({2, 4, 5, 5});
  const auto loss = loss_of(layer(input));
  input.zero_();
  EXPECT_TRUE(throws([&] { loss.backward(); }, "modified by an inplace operation"));
}

TEST_P(DpnnConv, KeepsNothingForAFrozenParameter) {
  for (const std::string frozen : {"weight", "bias"}) {
    auto layer = make_layer();
    const auto parameter = layer->named_parameters()[frozen].requires_grad_(false);
    const auto input = randn({3, 4, 5, 5});
    const auto output = layer(input);
    EXPECT_EQ(input.use_count() == 1, frozen == "weight");
    expect_matches_twin(layer, input, kOnce);
    expect_matches_twin(layer, input.detach().requires_grad_(), kOnce);
    EXPECT_TRUE(is_refused(parameter, "trainable"));
  }
}

TEST_P(DpnnConv, KeepsNothingAfterBackwardUnderNoGradOrSwitchedOff) {
  auto layer = make_layer();
  const auto input = randn({3, 4, 5, 5});
  const auto loss = loss_of(layer(input));
  loss.backward();
  const auto expected = layer->weight.grad().clone();
  {
    const at::NoGradGuard no_grad;
    const auto output = layer(input);
    EXPECT_EQ(input.use_count(), 1);
  }
  layer->zero_grad();
  set_grad_sample_enabled(*layer, false);
  loss_of(layer(input)).backward();
  EXPECT_TRUE(close(layer->weight.grad(), expected));
  EXPECT_THROW(dpnn::grad_sample(layer->weight), c10::Error);
}

TEST_P(DpnnConv, KeepsANaNInItsOwnSample) {
  for (const std::int64_t groups : {1, 8}) {
    auto layer = make_layer(Conv2dOptions(8, 8, 3).groups(groups));
    const auto input = randn({3, 8, 6, 6});
    input[1].fill_(NAN);
    loss_of(layer(input)).backward();
    const auto rows = dpnn::grad_sample(layer->weight);
    EXPECT_TRUE(rows[1].isnan().all().item<bool>());
    EXPECT_TRUE(rows.slice(0, 0, 3, 2).isfinite().all().item<bool>());
  }
}

TEST_P(DpnnConv, GivesTheTwinsSecondDerivatives) {
  auto layer = make_layer();
  auto twin = float64_twin_of(layer);
  const auto second_derivatives = [](auto& conv, const Tensor& values) {
    const Tensors leaves{values.detach().requires_grad_(), conv->weight, conv->bias};
    const auto first = torch::autograd::grad({loss_of(conv(leaves[0]))}, leaves, {},
                                             /*retain_graph=*/true, /*create_graph=*/true);
    return torch::autograd::grad({loss_of(first[0]) + loss_of(first[1]) + loss_of(first[2])},
                                 leaves);
  };
  const auto input = randn({2, 4, 3, 4});
  const auto actual = second_derivatives(layer, input);
  const auto expected = second_derivatives(twin, input.to(at::kCPU, at::kDouble));
  for (std::size_t leaf = 0; leaf < actual.size(); ++leaf) {
    EXPECT_TRUE(close(actual[leaf], expected[leaf], 1e-3)) << leaf;
  }
}

TEST_P(DpnnConv, GivesTheTwinsComplexGradients) {
  auto layer = make_layer(Conv2dOptions(2, 3, 2).bias(false));
  const auto complex = [](at::IntArrayRef sizes) {
    return at::complex(randn(sizes), randn(sizes));
  };
  layer->weight = complex({3, 2, 2, 2}).requires_grad_();
  const auto input = complex({2, 2, 4, 4}).requires_grad_();
  const auto grad = complex({2, 3, 3, 3});
  layer(input).backward(grad);
  for (std::int64_t row = 0; row < 2; ++row) {
    const auto sample = input[row];
    const auto expected = torch::autograd::grad({at::conv2d(sample, layer->weight)},
                                                {layer->weight, sample}, {grad[row]});
    EXPECT_TRUE(dpnn::grad_sample(layer->weight)[row].allclose(expected[0], 1e-4, 1e-4));
    EXPECT_TRUE(input.grad()[row].allclose(expected[1], 1e-4, 1e-4));
  }
}

TEST_P(DpnnConv, GivesRowsOfTheParametersTypeUnderAutocast) {
  auto layer = make_layer({4, 4, 3});
  const auto input = randn({2, 4, 3, 3});
  const auto output = under_autocast(layer, input);
  ASSERT_NE(output.scalar_type(), at::kFloat);
  output.sum().backward();
  EXPECT_EQ(dpnn::grad_sample(layer->weight).scalar_type(), at::kFloat);
  EXPECT_TRUE(close(dpnn::grad_sample(layer->weight), input.unsqueeze(1).expand({2, 4, 4, 3, 3})));
}

TEST_P(DpnnConv, LoadsItsTwinsWeightsAndClonesInsideASequential) {
  const torch::nn::Conv2d twin(4, 4, 3);
  std::stringstream file;
  torch::save(twin, file);
  auto loaded = make_layer({4, 4, 3});
  torch::load(loaded, file, at::Device(GetParam()));
  const auto model =
      std::dynamic_pointer_cast<torch::nn::SequentialImpl>(torch::nn::Sequential(loaded)->clone());
  const dpnn::Conv2d copy(model->ptr<dpnn::Conv2dImpl>(0));
  EXPECT_TRUE(close(copy->weight, twin->weight, 0));
  const auto input = randn({3, 4, 5, 5});
  loss_of(model->forward(input)).backward();
  expect_rows_match_loop(copy, input, kOnce);
  EXPECT_TRUE(is_refused(loaded->weight, "no per-sample gradients"));
}

INSTANTIATE_TEST_SUITE_P(, DpnnConv, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
