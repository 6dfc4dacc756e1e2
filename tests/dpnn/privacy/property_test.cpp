// Random models, shapes and splits. The sizes reach both rows and factors in every kind of layer.

#include <torch/nn/modules/container/modulelist.h>

#include "loop.h"

namespace dpnn::test {
namespace {

using Stage = Losses;

class RandomModel {
 public:
  /// The same seed gives the same model and batch.
  explicit RandomModel(unsigned seed) : dice_(seed) {
    at::manual_seed(seed);
    const std::int64_t samples = dice_.between(2, 7);
    std::int64_t width = 4 * dice_.between(1, 12);
    if (seed % 3 == 0) {
      const std::int64_t channels = 2 * dice_.between(1, 8);
      batch = torch::randn({samples, channels, dice_.between(5, 8), dice_.between(5, 8)});
      add_convolution(channels, width);
    } else if (seed % 3 == 1) {
      batch = torch::randint(kIds, {samples, dice_.between(1, 12)}, at::kLong);
      table_ = Embedding(EmbeddingOptions(kIds, width).padding_idx(0));
      stages_ = {add(table_), add(PositionEmbedding(12, width))};
    } else {
      batch = torch::randn({samples, dice_.one_in(2) ? 1 : dice_.between(2, 30), width});
    }
    for (std::int64_t count = dice_.between(1, 3); count > 0; --count) {
      add_middle(width);
    }
    Linear head(width, kIds);
    stages_.push_back(add(head));
    if (table_ && !dice_.one_in(3)) {
      head->weight = table_->weight;  // Its own is now unused.
    }
    if (dice_.one_in(3)) {
      head->bias.requires_grad_(false);
    }
  }

  Tensor operator()(Tensor x) const {
    for (const Stage& stage : stages_) {
      x = stage(x).tanh();
    }
    return x.sin().flatten(1).sum(1);
  }

  void to(at::Device device, at::ScalarType type) {
    modules->to(device, type);
    batch = batch.to(device, batch.is_floating_point() ? type : batch.scalar_type());
  }

  torch::nn::ModuleList modules;
  Tensor batch;

 private:
  static constexpr std::int64_t kIds = 19;

  template <class Layer>
  Stage add(Layer layer) {
    modules->push_back(layer);
    return [layer](const Tensor& x) mutable { return layer(x); };
  }

  void add_convolution(std::int64_t channels, std::int64_t width) {
    const std::int64_t stride = dice_.between(1, 3);
    const std::int64_t dilation = dice_.between(1, 2);
    const std::int64_t padding = dice_.between(0, 1);
    const std::int64_t groups = dice_.one_in(4) ? 2 : 1;
    const Stage convolve = add(Conv2d(Conv2dOptions(channels, width, {3, 2})
                                          .stride({stride, 2})
                                          .dilation({dilation, 1})
                                          .padding({padding, 1})
                                          .groups(groups)));
    const bool twice = dice_.one_in(2);
    stages_ = {
        [=](const Tensor& x) { return twice ? convolve(x) * convolve(x.flip(2)) : convolve(x); },
        add(GroupNorm(2, width)), [](const Tensor& x) { return x.flatten(2).mT(); }};
  }

  template <class Layer>
  void add_recurrent(Layer layer) {
    modules->push_back(layer);
    stages_.emplace_back([layer](const Tensor& x) mutable { return std::get<0>(layer(x)); });
  }

  void add_middle(std::int64_t width) {
    switch (dice_.between(0, 5)) {
      case 0: {
        const Stage shared = add(Linear(width, width));
        stages_.insert(stages_.end(), dice_.between(1, 4), shared);
        break;
      }
      case 1:
        stages_.push_back(dice_.one_in(2) ? add(RMSNorm(width))
                                          : add(LayerNorm(LayerNormOptions({width}))));
        break;
      case 2: {
        MultiheadAttention layer(MultiheadAttentionOptions(width, 2).add_bias_kv(dice_.one_in(2)),
                                 true);
        modules->push_back(layer);
        stages_.insert(stages_.end(), dice_.between(1, 2), [layer](const Tensor& x) mutable {
          return x + std::get<0>(layer(x, x.slice(1, 0, 5), x.slice(1, 0, 5)));
        });
        break;
      }
      case 3:
        add_recurrent(
            GRU(torch::nn::GRUOptions(width, width / 2).batch_first(true).bidirectional(true)));
        break;
      case 4:
        add_recurrent(LSTM(torch::nn::LSTMOptions(width, width).batch_first(true)));
        break;
      default: {
        const Stage convolve = add(Conv1d(Conv1dOptions(width, width, 3).padding(1)));
        stages_.emplace_back([=](const Tensor& x) { return convolve(x.mT()).mT(); });
      }
    }
  }

  Dice dice_;
  Embedding table_{nullptr};
  std::vector<Stage> stages_;
};

using DpnnEngineProperty = OnDevice;

TEST_P(DpnnEngineProperty, MatchesTheFloat64LoopAndBoundsEachSamplesInfluence) {
  const Warnings warnings;
  for (unsigned seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    RandomModel twin(seed);
    twin.to(at::kCPU, at::kDouble);
    set_grad_sample_enabled(*twin.modules, false);
    const Tensor rows = rows_by_loop(twin.modules->parameters(), twin, twin.batch);
    const auto max_norm = rows.norm(2, 1).median().item<double>() * (seed % 2 == 0 ? 1 : 0.01);

    RandomModel model(seed);
    const bool in_double = seed % 5 == 0;
    model.to(GetParam(), in_double ? at::kDouble : at::kFloat);
    const Tensors parameters = model.modules->parameters();
    const Tensor all = clipped_sum(parameters, model, model.batch, max_norm);
    const double tolerance = max_norm * (in_double ? 1e-9 : 1e-3);
    EXPECT_LT(distance(all, clip_and_sum(rows, max_norm)), tolerance);
    EXPECT_LT(distance(all, clipped_sum(parameters, model, model.batch, max_norm, 1 + seed % 4)),
              tolerance);
    EXPECT_LT(distance(all, clipped_sum(parameters, model, model.batch.slice(0, 1), max_norm)),
              max_norm * (1 + 1e-4));
  }
  EXPECT_EQ(warnings.texts, std::vector<std::string>());
}

INSTANTIATE_TEST_SUITE_P(, DpnnEngineProperty, testing::ValuesIn(kDevices), device_name);

}  // namespace
}  // namespace dpnn::test
