#include "layers/whole_steps.h"

#include <dpnn/dpnn.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/nn/modules/container/modulelist.h>
#include <torch/optim/sgd.h>

#include <memory>
#include <type_traits>

namespace layers {
namespace whole {
namespace {

using at::Tensor;
using Function = std::function<Tensor(const Tensor&)>;

constexpr std::int64_t kClasses = 10;
constexpr std::int64_t kTokens = 8000;
constexpr std::int64_t kLength = 64;
constexpr std::int64_t kWidth = 256;

struct Net {
  torch::nn::ModuleList modules{};
  std::vector<Function> stages{};
  Tensor inputs{};
  Tensor labels{};

  [[nodiscard]] Tensor losses(Tensor x, const Tensor& y) const {
    for (const Function& stage : stages) {
      x = stage(x);
    }
    const Tensor each =
        at::cross_entropy_loss(x.flatten(0, -2), y.flatten(), {}, at::Reduction::None);
    return y.dim() == 1 ? each : each.view(y.sizes()).mean(1);
  }
};

template <bool Private>
class Builder {
 public:
  Net build(const std::string& model) && {
    if (model == "mlp") {
      net_.stages = {linear(784, 1024), relu, linear(1024, 1024), relu, linear(1024, kClasses)};
      net_.inputs = torch::randn({256, 784});
    } else if (model == "cnn") {
      const Function pool = [](const Tensor& x) { return at::avg_pool2d(x, 2); };
      const Function mean = [](const Tensor& x) { return x.mean({2, 3}); };
      net_.stages = {conv(3, 32),          relu, pool, conv(32, 64),  relu, pool,
                     conv(64, 64),         relu, pool, conv(64, 128), relu, mean,
                     linear(128, kClasses)};
      net_.inputs = torch::randn({64, 3, 32, 32});
    } else if (model == "packed_lstm") {
      add_packed_lstm();
    } else if (model.ends_with(".pt")) {
      add_encoder(model);
    } else {
      TORCH_CHECK(model == "transformer" || model == "language_model", "no model is called ",
                  model);
      add_transformer(model == "language_model");
    }
    net_.labels = model == "language_model"
                      ? net_.inputs.roll(1, 1)
                      : torch::randint(kClasses, {net_.inputs.size(0)}, at::kLong);
    return std::move(net_);
  }

 private:
  template <class Own, class Twin>
  using Either = std::conditional_t<Private, Own, Twin>;
  using Linear = Either<dpnn::Linear, torch::nn::Linear>;

  static Tensor relu(const Tensor& x) { return x.relu(); }

  template <class Layer>
  Function add(Layer layer) {
    net_.modules->push_back(layer);
    return [layer](const Tensor& x) mutable { return layer(x); };
  }
  Function linear(std::int64_t in, std::int64_t out) { return add(Linear(in, out)); }
  Function conv(std::int64_t in, std::int64_t out) {
    return add(Either<dpnn::Conv2d, torch::nn::Conv2d>(dpnn::Conv2dOptions(in, out, 3).padding(1)));
  }
  Function norm() {
    return add(Either<dpnn::LayerNorm, torch::nn::LayerNorm>(dpnn::LayerNormOptions({kWidth})));
  }

  Function positions() {
    if constexpr (Private) {
      return add(dpnn::PositionEmbedding(kLength, kWidth));
    } else {
      const torch::nn::Embedding table(kLength, kWidth);
      net_.modules->push_back(table);
      return [table](const Tensor& x) { return x + table->weight; };
    }
  }

  Function attention() {
    const dpnn::MultiheadAttentionOptions options(kWidth, 4);
    if constexpr (Private) {
      dpnn::MultiheadAttention layer(options, /*batch_first=*/true);
      net_.modules->push_back(layer);
      return
          [layer](const Tensor& x) mutable { return std::get<0>(layer(x, x, x, Tensor(), false)); };
    } else {
      // LibTorch's fused operator, which is faster than the module's own forward.
      torch::nn::MultiheadAttention layer(options);
      net_.modules->push_back(layer);
      return [layer](const Tensor& x) mutable {
        const auto parts = at::linear(x, layer->in_proj_weight, layer->in_proj_bias)
                               .unflatten(2, {3, 4, -1})
                               .permute({2, 0, 3, 1, 4})
                               .unbind();
        return layer->out_proj(at::scaled_dot_product_attention(parts[0], parts[1], parts[2])
                                   .transpose(1, 2)
                                   .flatten(2));
      };
    }
  }

  void add_transformer(bool predicts_tokens) {
    Either<dpnn::Embedding, torch::nn::Embedding> table(kTokens, kWidth);
    net_.stages = {add(table), positions()};
    for (int block = 0; block < 2; ++block) {
      net_.stages.emplace_back([before = norm(), attend = attention()](const Tensor& x) {
        return x + attend(before(x));
      });
      net_.stages.emplace_back([before = norm(), up = linear(kWidth, 4 * kWidth),
                                down = linear(4 * kWidth, kWidth)](const Tensor& x) {
        return x + down(at::gelu(up(before(x))));
      });
    }
    net_.stages.push_back(norm());
    if (predicts_tokens) {
      table->weight.detach().mul_(0.02);
      Linear head(dpnn::LinearOptions(kWidth, kTokens).bias(false));
      head->weight = table->weight;
      net_.stages.emplace_back([head](const Tensor& x) mutable { return head(x); });
    } else {
      net_.stages.emplace_back([](const Tensor& x) { return x.mean(1); });
      net_.stages.push_back(linear(kWidth, kClasses));
    }
    net_.inputs = torch::randint(kTokens, {64, kLength}, at::kLong);
  }

  /// The id of padding is 0.
  static Tensor padded_ids(std::int64_t batch) {
    const Tensor lengths = torch::randint(kLength / 4, kLength + 1, {batch, 1}, at::kLong);
    return torch::randint(1, kTokens, {batch, kLength}, at::kLong) *
           torch::arange(kLength).lt(lengths);
  }

  void add_packed_lstm() {
    Either<dpnn::LSTM, torch::nn::LSTM> layer(kWidth / 2, kWidth);
    net_.modules->push_back(layer);
    const Function embed = add(Either<dpnn::Embedding, torch::nn::Embedding>(kTokens, kWidth / 2));
    const auto last_state = [=](const Tensor& ids) mutable {
      const auto [output, state] =
          layer->forward_with_packed_input(torch::nn::utils::rnn::pack_padded_sequence(
              embed(ids), ids.ne(0).sum(1).cpu(), true, false));
      return std::get<0>(state)[0];
    };
    net_.stages = {last_state, linear(kWidth, kClasses)};
    net_.inputs = padded_ids(64);
  }

  void add_encoder(const std::string& file) {
    torch::jit::Module encoder = torch::jit::load(file);
    for (const Tensor& parameter : encoder.parameters()) {
      net_.modules->register_parameter(std::to_string(net_.modules->parameters().size()),
                                       parameter);
    }
    const auto pooled = [encoder](const Tensor& ids) mutable {
      return encoder.forward({ids, ids.ne(0)}).toTensor().mean(1);
    };
    net_.stages = {pooled, linear(384, kClasses)};
    net_.inputs = padded_ids(32);
  }

  Net net_;
};

class Trainer {
 public:
  Trainer(const std::string& model, Training training, c10::Device device)
      : training_(training),
        net_(training == Training::kPlain || training == Training::kPrivateStock
                 ? Builder<false>().build(model)
                 : Builder<true>().build(model)) {
    net_.modules->to(device);
    net_.inputs = net_.inputs.to(device);
    net_.labels = net_.labels.to(device);
  }

  void step() {
    if (training_ == Training::kPlain) {
      net_.losses(net_.inputs, net_.labels).mean().backward();
    } else {
      if (!engine_ || training_ == Training::kFirstEachTime) {
        engine_.emplace(net_.modules->parameters(),
                        dpnn::PrivacyEngineOptions(1, 1, static_cast<double>(net_.inputs.size(0))));
      }
      engine_->backward([this](const Tensor& x, const Tensor& y) { return net_.losses(x, y); },
                        net_.inputs, net_.labels);
    }
    optimizer_.step();
    optimizer_.zero_grad();
  }

 private:
  Training training_;
  Net net_;
  /// The rate is small, so that thousands of steps leave the weights, and the time, as they were.
  torch::optim::SGD optimizer_{net_.modules->parameters(), 1e-4};
  std::optional<dpnn::PrivacyEngine> engine_;
};

}  // namespace
}  // namespace whole

std::function<void()> make_whole_step(const std::string& model, Training training,
                                      c10::Device device) {
  return [trainer = std::make_shared<whole::Trainer>(model, training, device)] { trainer->step(); };
}

}  // namespace layers
