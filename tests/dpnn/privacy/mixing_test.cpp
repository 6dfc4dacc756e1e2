// Models that mean to mix samples are refused. Those that get past that can still do no harm.

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/transformerlayer.h>

#include "autocast.h"
#include "loop.h"

namespace dpnn::test {
namespace {

constexpr const char* kMixes = "loss changed when other samples";

class DpnnMixing : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped()) {
      layer = on_device(Linear(8, 8));
      x = randn({8, 8, 8});  // As many positions as samples, so that no shape gives a mistake away.
    }
  }

  static Tensor squares(const Tensor& output) { return output.square().flatten(1).mean(1); }

  [[nodiscard]] PrivacyEngine make_engine() const {
    return {layer->named_parameters(), PrivacyEngineOptions(1, 1, 8)};
  }

  [[nodiscard]] testing::AssertionResult refuses(const Losses& losses,
                                                 const std::string& cause) const {
    auto result = throws([&] { make_engine().backward(losses, x); }, cause);
    EXPECT_FALSE(layer->weight.grad().defined());
    return result;
  }

  Linear layer{nullptr};
  Tensor x;
  Warnings quiet;
};

TEST_P(DpnnMixing, RefusesLossesThatMeanToMix) {
  for (const double dropout : {0.0, 0.2}) {
    const auto model = [&](const Tensor& in) {
      return squares(at::dropout(layer(in), dropout, true));
    };
    const std::vector<Losses> mistakes{
        [&](const Tensor& in) { return model(in) / in.gt(0).sum(); },
        [&](const Tensor& in) { return model(in) / in.size(0); },
        [&](const Tensor& in) { return model(in - in.mean(0)); },
        [&](const Tensor& in) { return model(in / in.max()); },
        [&](const Tensor& in) { return model(in + 0.1 * in.roll(1, 0)); },
        [&](const Tensor& in) { return model(layer(in).cumsum(0)); },
        [&](const Tensor& in) { return model(in).mean().expand({in.size(0)}); },
        [&](const Tensor& in) {
          return model(at::batch_norm(in, {}, {}, {}, {}, true, 0, 1e-5, false));
        },
        [&](const Tensor& in) {  // Contrastive, with random views.
          const auto view = [&] { return layer(in + at::randn_like(in)).mean(1); };
          return -view().mm(view().t()).log_softmax(1).diagonal();
        }};
    for (std::size_t index = 0; index < mistakes.size(); ++index) {
      EXPECT_TRUE(refuses(mistakes[index], kMixes)) << index << " " << dropout;
    }
  }
}

TEST_P(DpnnMixing, TriesTwoSamplesEvenIfOnlyOneFitsAtATime) {
  const auto centred = [&](const Tensor& in) { return each(layer(in - in.mean(0))); };
  EXPECT_TRUE(throws([&] { clipped_sum(layer->parameters(), centred, x, 1, 1); }, kMixes));
}

TEST_P(DpnnMixing, RefusesLossesAndParametersThatItCannotClip) {
  const auto stock = on_device(torch::nn::Linear(8, 8));
  EXPECT_TRUE(refuses([&](const Tensor& in) { return each(layer(in)).mean(); }, "torch::kNone"));
  EXPECT_TRUE(refuses([&](const Tensor& in) { return each(layer(in)).detach(); }, "no trainable"));
  EXPECT_TRUE(
      refuses([&](const Tensor& in) { return each(layer(in) + stock->bias); }, "was not given"));
  EXPECT_TRUE(
      refuses([&](const Tensor& in) { return each(layer(in) - x); }, "must take any number"));
  EXPECT_TRUE(refuses([&](const Tensor& in) { return each(layer(in) - in[1]); },
                      "failed on one sample, but not on two"));
  const auto two = [&](const Tensor& in, const Tensor& /*labels*/) { return each(layer(in)); };
  EXPECT_TRUE(throws([&] { make_engine().backward(two, x, randn({3})); }, "tensor 1 of the batch"));
  EXPECT_TRUE(throws([&] { make_engine().backward(two, x, layer(x)); }, "computed from trainable"));
}

TEST_P(DpnnMixing, AHeadThatStartsAtZeroIsHarmlessAndThenRefused) {
  auto encoder = on_device(torch::nn::TransformerEncoderLayer(
      torch::nn::TransformerEncoderLayerOptions(8, 2).dim_feedforward(8)));
  encoder->eval();
  for (const Tensor& parameter : encoder->parameters()) {
    parameter.requires_grad_(false);
  }
  const std::vector<Losses> features{
      [](const Tensor& in) { return in - in.mean(0); },
      [](const Tensor& in) { return at::batch_norm(in, {}, {}, {}, {}, true, 0, 1e-5, false); },
      [&](const Tensor& in) { return encoder(in); }};  // It takes time first.
  for (const Losses& feature : features) {
    const auto losses = [&](const Tensor& in) { return each(layer(feature(in))); };
    layer->weight.detach().zero_();
    Tensor more = at::cat({x, 50 * randn({1, 8, 8})});
    EXPECT_LE(distance(clipped_sum(layer->parameters(), losses, more, 1),
                       clipped_sum(layer->parameters(), losses, x, 1)),
              1 + 1e-5);

    PrivacyEngine engine = make_engine();
    engine.backward(losses, x);
    layer->weight.detach().normal_();  // As an optimizer would move it.
    EXPECT_TRUE(throws([&] { engine.backward(losses, x); }, kMixes));
  }
}

TEST_P(DpnnMixing, WhatNoTrialShowsCannotMoveAnotherSample) {
  Dice own_random(1);
  const std::vector<Losses> features{
      [](const Tensor& in) { return in.where(in.isfinite(), in.nanmean(0, true)); },
      [](const Tensor& in) { return in / in.nan_to_num().max().clamp_min(10); },
      [](const Tensor& in) {  // Cut to the longest.
        return in.slice(1, 0, in.gt(10).any().item<bool>() ? 8 : 4);
      },
      [&](const Tensor& in) {  // Mixup.
        return in.lerp(in.flip(0), static_cast<double>(own_random.between(0, 99)) / 100);
      }};
  const Tensor more = at::cat({x, 50 * randn({1, 8, 8})});
  x[2][0][0] = more[2][0][0] = NAN;
  for (std::size_t index = 0; index < features.size(); ++index) {
    const auto losses = [&](const Tensor& in) {
      const Tensor loss = each(layer(features[index](in)));
      return loss - loss.detach();
    };
    EXPECT_LE(distance(clipped_sum(layer->parameters(), losses, more, 1),
                       clipped_sum(layer->parameters(), losses, x, 1)),
              1 + 1e-5)
        << index;
  }
}

TEST_P(DpnnMixing, OneSamplesErrorCannotChooseTheOthersBranch) {
  if (GetParam() != at::kCPU) {
    GTEST_SKIP() << "A bad index ends a GPU's context";
  }
  const auto losses = [&](const Tensor& in) {
    try {
      return each(layer(in).gather(1, in.gt(10).to(at::kLong) * 99));
    } catch (const c10::Error&) {
      return -each(layer(in));
    }
  };
  x[3].mul_(50);
  EXPECT_TRUE(refuses(losses, "caught an error of aten::gather"));
}

TEST_P(DpnnMixing, TriesAtEachPowerOfTwoAndWhenAnOperatorIsNew) {
  int batches = 0;
  bool centres = false;
  const auto losses = [&](const Tensor& in) {
    batches += in.size(0) > 1 ? 1 : 0;
    return each(layer(centres ? in - in.mean(0) : in));
  };
  PrivacyEngine engine = make_engine();
  engine.backward(losses, x.slice(0, 0, 1));
  std::vector<int> so_far;
  for (int step = 0; step < 9; ++step) {
    engine.backward(losses, x);
    so_far.push_back(batches);
  }
  EXPECT_EQ(so_far, (std::vector{1, 2, 2, 3, 3, 3, 3, 4, 4}));
  centres = true;
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(throws([&] { engine.backward(losses, x); }, kMixes));
  }
}

TEST_P(DpnnMixing, AcceptsRandomModelsThatAreSound) {
  Dice own_random(1);
  const auto trimmed = [](const Tensor& in) {
    return in.slice(1, 0, 1 + in.select(2, 0).gt(0).sum(1).max().item<std::int64_t>());
  };
  const std::vector<Losses> models{
      [&](const Tensor& in) { return each(at::dropout(layer(in), 0.5, true)); },
      [&](const Tensor& in) {
        return each(at::dropout(layer(trimmed(in)), 0.5, true).slice(1, 0, 1));
      },
      [&](const Tensor& in) { return each(layer(in)) * (own_random.one_in(2) ? 1 : 9); },
      [&](const Tensor& in) { return each(at::rrelu(layer(in), 0.1, 0.3, true)); },
      [&](const Tensor& in) {
        const Tensor hidden = at::rand(in.sizes(), in.options()).lt(0.3);
        return squares((layer(in.masked_fill(hidden, 0)) - in) * hidden);
      },
      [&](const Tensor& in) { return squares(under_autocast(layer, in)); },
      [&](const Tensor& in) { return each(layer(layer(in.mul_(2)))).unsqueeze(1); }};
  for (std::size_t index = 0; index < models.size(); ++index) {
    for (const std::int64_t samples : {0, 1, 2, 2, 2, 3, 3, 8, 8, 40}) {
      EXPECT_NO_THROW(make_engine().backward(models[index], randn({samples, 8, 8})))
          << index << " " << samples;
    }
  }
}

TEST_P(DpnnMixing, EachSampleDrawsItsOwnDropoutAndATrialDrawsNothing) {
  const auto losses = [&](const Tensor& in) {
    return each(at::dropout(layer(in), 0.5, true) + at::randn_like(in));
  };
  const Tensor same = x[0].expand_as(x);
  PrivacyEngine engine = make_engine();
  std::vector<Tensor> next;
  for (int step = 1; step <= 3; ++step) {  // The last has no trial.
    at::manual_seed(3);
    const Tensor values = engine.backward(losses, same);
    EXPECT_EQ(values.eq(values[0]).sum().item<int>(), 1);
    next.push_back(randn({4}));
  }
  EXPECT_TRUE(close(next.front(), next.back(), 0));
}

INSTANTIATE_TEST_SUITE_P(, DpnnMixing, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
