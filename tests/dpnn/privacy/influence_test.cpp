// Random models of sound and mixing operators, in which no sample may move the sum by more than
// max_norm. Their losses are all zero, so that no trial can refuse them.

#include <torch/nn/modules.h>

#include "loop.h"

namespace dpnn::test {
namespace {

class DpnnInfluence : public InFloat64 {
 protected:
  static constexpr std::int64_t kSide = 6;

  /// All take and give [samples, kSide, kSide].
  Losses mixing_stage(Dice& dice) {
    const std::vector<Losses> stages{
        [](const Tensor& x) { return x - 0.5 * x.mean(0); },
        [](const Tensor& x) { return x / x.abs().max(); },
        [](const Tensor& x) { return x / x.abs().max().item<double>(); },
        [](const Tensor& x) { return x + x.roll(1, 0); },
        [](const Tensor& x) { return x.cumsum(0); },
        [](const Tensor& x) { return x * x.softmax(0); },
        [](const Tensor& x) { return std::get<0>(x.sort(0)); },
        [](const Tensor& x) { return x * x.size(0); },
        [](const Tensor& x) { return x + x.index({x.gt(x.mean())}).mean(); },
        [](const Tensor& x) { return at::batch_norm(x, {}, {}, {}, {}, true, 0, 1e-5, false); },
        [](const Tensor& x) { return at::layer_norm(x, x.sizes()); },
        [](const Tensor& x) { return x.flatten().flip(0).view(x.sizes()); },
        [](const Tensor& x) {
          const Tensor flat = x.flatten(1);
          return flat.mm(flat.t()).softmax(1).mm(flat).view(x.sizes());
        },
        [](const Tensor& x) {
          const Tensor across = x.transpose(0, 1).unsqueeze(0);
          return at::scaled_dot_product_attention(across, across, across)[0].transpose(0, 1);
        }};
    return stages[dice.between(0, std::ssize(stages) - 1)];
  }

  Losses trainable_stage(Dice& dice) {
    namespace nn = torch::nn;
    const auto call = [](auto layer) {
      return Losses([layer](const Tensor& x) mutable { return layer(x); });
    };
    const auto first_of = [](auto layer) {
      return Losses([layer](const Tensor& x) mutable { return std::get<0>(layer(x)); });
    };
    switch (dice.between(0, 8)) {
      case 0:
        return call(add(nn::Linear(kSide, kSide)));
      case 1:
        return call(add(nn::Conv1d(nn::Conv1dOptions(kSide, kSide, 3).padding(1))));
      case 2:
        return call(add(GroupNorm(2, kSide)));
      case 3:
        return call(add(nn::LayerNorm(nn::LayerNormOptions({kSide}))));
      case 4:  // These three take time first, and so run along the samples.
        return first_of(add(nn::LSTM(kSide, kSide)));
      case 5:
        return first_of(add(GRU(kSide, kSide)));
      case 6:
        return [layer = add(MultiheadAttention(kSide, 2))](const Tensor& x) mutable {
          return std::get<0>(layer(x, x, x));
        };
      case 7:
        return [table = add(nn::Embedding(kSide, kSide))](const Tensor& x) mutable {
          return x + table(x.sum(0).argmax(1));
        };
      default:
        return [scale = add_parameter({kSide, 1})](const Tensor& x) { return x * scale.sin(); };
    }
  }
};

TEST_P(DpnnInfluence, NoSampleMovesTheSumByMoreThanMaxNorm) {
  constexpr double kMaxNorm = 1e-3;
  const Warnings quiet;
  for (unsigned seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    at::manual_seed(seed);
    parameters.clear();
    std::vector<Losses> stages{trainable_stage(dice)};
    for (std::int64_t count = dice.between(1, 3); count > 0; --count) {
      stages.insert(stages.begin() + dice.between(0, std::ssize(stages)), mixing_stage(dice));
      stages.insert(stages.begin() + dice.between(0, std::ssize(stages)), trainable_stage(dice));
    }
    // A value of zero with a slope of one: the losses hide all, and every layer has a gradient.
    const auto losses = [&](Tensor x) {
      for (const Losses& stage : stages) {
        x = stage(x).tanh();
      }
      return each(x) - each(x).detach();
    };
    const Tensor batch = doubles({kSide, kSide, kSide});
    batch[dice.between(0, kSide - 1)].mul_(100);
    const Tensor all = clipped_sum(parameters, losses, batch, kMaxNorm);
    EXPECT_LT(distance(all, clip_and_sum(rows_by_loop(parameters, losses, batch), kMaxNorm)),
              1e-6 * kMaxNorm);
    for (std::int64_t left_out = 0; left_out < kSide; ++left_out) {
      const Tensor rest = at::cat({batch.slice(0, 0, left_out), batch.slice(0, left_out + 1)});
      EXPECT_LE(distance(all, clipped_sum(parameters, losses, rest, kMaxNorm)),
                kMaxNorm * (1 + 1e-6));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, DpnnInfluence, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
