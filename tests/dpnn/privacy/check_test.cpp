// Ways of writing a model that are not private, and ways that only look so.

#include <torch/nn/modules/batchnorm.h>

#include "autocast.h"
#include "loop.h"

namespace dpnn::test {
namespace {

using Losses = std::function<Tensor(const Tensor&)>;

class DpnnEngineCheck : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped()) {
      layer = on_device(Linear(8, 8));
      x = randn({8, 8, 8});  // As many positions as samples, so that no shape gives a mistake away.
    }
  }

  static Tensor each(const Tensor& output) { return output.square().flatten(1).mean(1); }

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
};

TEST_P(DpnnEngineCheck, RefusesRowsThatAreNotSamples) {
  EXPECT_TRUE(
      refuses([&](const Tensor& in) { return each(layer(in.flatten(0, 1)).view(in.sizes())); },
              "weight [8, 8] saw a batch of 64, but there are 8"));
  const std::vector<Losses> mistakes{
      [&](const Tensor& in) { return each(layer(in.transpose(0, 1)).transpose(0, 1)); },
      [&](const Tensor& in) { return each(in + layer(x[0])); },
      [&](const Tensor& in) { return each(layer(in.flip(0)).flip(0)); },
      [&](const Tensor& in) { return each(layer(in).cumsum(0)); },
      [&](const Tensor& in) { return each(layer(in)).mean().expand({in.size(0)}); }};
  for (const Losses& losses : mistakes) {
    EXPECT_TRUE(refuses(losses, "weight [8, 8], one sample's loss reaches another's row"));
  }
}

TEST_P(DpnnEngineCheck, RefusesMixingThatAutogradCannotSee) {
  for (const double dropout : {0.0, 0.2}) {
    const auto model = [&](const Tensor& in) {
      return each(at::dropout(layer(in), dropout, true));
    };
    const std::vector<Losses> mistakes{
        [&](const Tensor& in) { return model(in) / in.gt(0).sum(); },
        [&](const Tensor& in) { return model(in) / in.size(0); },
        [&](const Tensor& in) { return model(in - in.mean(0)); },
        [&](const Tensor& in) { return model(in + 0.1 * in.roll(1, 0)); },
        [&](const Tensor& in) {
          return model(at::batch_norm(in, {}, {}, {}, {}, true, 0, 1e-5, false));
        }};
    for (std::size_t index = 0; index < mistakes.size(); ++index) {
      EXPECT_TRUE(refuses(mistakes[index], "loss changed when other samples"))
          << index << " " << dropout;
    }
  }
}

TEST_P(DpnnEngineCheck, RefusesLossesAndParametersThatItCannotClip) {
  const auto stock = on_device(torch::nn::Linear(8, 8));
  EXPECT_TRUE(refuses([&](const Tensor& in) { return each(layer(in)).mean(); }, "torch::kNone"));
  EXPECT_TRUE(refuses([&](const Tensor& in) { return each(layer(in)).detach(); }, "no trainable"));
  EXPECT_TRUE(
      refuses([&](const Tensor& in) { return each(layer(in) + stock->bias); }, "was not given"));
  EXPECT_TRUE(refuses([&](const Tensor& in) { return layer(in).mean(1).mv(layer->bias); },
                      "bias [8] is used outside dpnn's layers (MvBackward0)"));
  EXPECT_TRUE(
      refuses([&](const Tensor& in) { return each(layer(in) - x); }, "must take any number"));
  const auto twice = [&](const Tensor& in) { return at::linear(layer(in), layer->weight); };
  EXPECT_TRUE(
      refuses([&](const Tensor& in) { return each(under_autocast(twice, in)); }, "used outside"));
  const auto two = [&](const Tensor& in, const Tensor& /*labels*/) { return each(layer(in)); };
  EXPECT_TRUE(throws([&] { make_engine().backward(two, x, randn({3})); }, "tensor 1 of the batch"));
  EXPECT_TRUE(throws([&] { make_engine().backward(two, x, layer(x)); }, "computed from trainable"));
}

TEST_P(DpnnEngineCheck, ChecksOnceAndAgainWhenTheOperatorsChange) {
  auto norm = on_device(torch::nn::BatchNorm1d(torch::nn::BatchNorm1dOptions(8).affine(false)));
  norm->eval();
  int calls = 0;
  std::int64_t axis = 1;
  const auto losses = [&](const Tensor& in) {
    ++calls;
    return each(layer(norm(in - in.mean(axis, true))));
  };
  PrivacyEngine engine = make_engine();
  engine.backward(losses, x.slice(0, 0, 1));
  EXPECT_EQ(std::exchange(calls, 0), 1);
  engine.backward(losses, x);
  EXPECT_GT(std::exchange(calls, 0), 1);
  engine.backward(losses, x.slice(0, 3));
  EXPECT_EQ(calls, 1);

  axis = 0;
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(throws([&] { engine.backward(losses, x); }, "loss changed"));
  }
  axis = 1;
  norm->train();
  EXPECT_TRUE(
      throws([&] { engine.backward(losses, x.slice(0, 0, 1)); }, "aten::batch_norm writes"));
  EXPECT_TRUE(close(norm->running_var, at::ones({8}), 0));
}

TEST_P(DpnnEngineCheck, AcceptsSoundModels) {
  Dice own_random(1);
  const auto trimmed = [](const Tensor& in) {
    return in.slice(1, 0, 1 + in.select(2, 0).gt(0).sum(1).max().item<std::int64_t>());
  };
  const std::vector<Losses> models{
      [&](const Tensor& in) { return each(at::dropout(layer(in), 0.5, true)); },
      [&](const Tensor& in) {
        return each(layer(at::dropout(in.transpose(0, 1).contiguous(), 0.5, true).transpose(0, 1)));
      },
      [&](const Tensor& in) {
        return each(at::dropout(layer(trimmed(in)), 0.5, true).slice(1, 0, 1));
      },
      [&](const Tensor& in) {
        return each(layer(in) * static_cast<double>(own_random.between(0, 99)));
      },
      [&](const Tensor& in) { return each(under_autocast(layer, in)); },
      [&](const Tensor& in) { return each(layer(layer(in.mul_(2)))).unsqueeze(1); }};
  for (std::size_t index = 0; index < models.size(); ++index) {
    for (const std::int64_t samples : {0, 1, 2, 3, 8, 40}) {
      EXPECT_NO_THROW(make_engine().backward(models[index], randn({samples, 8, 8})))
          << index << " " << samples;
    }
  }
}

TEST_P(DpnnEngineCheck, LeavesTheGeneratorAsOneForwardPassDoes) {
  const auto losses = [&](const Tensor& in) { return each(at::dropout(layer(in), 0.5, true)); };
  at::manual_seed(3);
  losses(x);
  const Tensor expected = randn({4});
  at::manual_seed(3);
  make_engine().backward(losses, x);
  EXPECT_TRUE(close(randn({4}), expected, 0));
}

INSTANTIATE_TEST_SUITE_P(, DpnnEngineCheck, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
