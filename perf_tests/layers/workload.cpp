#include "layers/workload.h"

#include <dpnn/dpnn.h>
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/instancenorm.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>
#include <torch/nn/modules/rnn.h>

#include <utility>

namespace layers {
namespace {

namespace nn = torch::nn;
using Inputs = Workload::Inputs;
using Parts = Workload::Parts;

Shape join(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

template <class Module>
Parts with_one_input(Module module, const at::Tensor& input) {
  return {module.ptr(), {input}, [module](const Inputs& in) mutable { return module(in[0]); }};
}

nn::detail::conv_padding_mode_t padding_mode(const std::string& name) {
  if (name == "reflect") {
    return torch::kReflect;
  }
  if (name == "replicate") {
    return torch::kReplicate;
  }
  if (name == "circular") {
    return torch::kCircular;
  }
  return torch::kZeros;
}

template <std::size_t Axes>
nn::ConvOptions<Axes> conv_options(const ConvConfig& config) {
  auto options = nn::ConvOptions<Axes>(config.in_channels, config.out_channels, config.kernel_size)
                     .stride(config.stride)
                     .dilation(config.dilation)
                     .groups(config.groups)
                     .bias(config.bias)
                     .padding_mode(padding_mode(config.padding_mode));
  return config.padding.empty() ? options.padding(torch::kSame)
                                : options.padding(torch::ExpandingArray<Axes>(config.padding));
}

template <class Options>
Options recurrent_options(const RecurrentConfig& config) {
  return Options(config.input_size, config.hidden_size)
      .num_layers(config.num_layers)
      .bias(config.bias)
      .batch_first(config.batch_first)
      .dropout(config.dropout)
      .bidirectional(config.bidirectional);
}

/// Builds a section's layer and inputs on the CPU, so that a seed gives every device the same data.
struct Builder {
  std::string_view name;
  std::int64_t batch;

  [[nodiscard]] at::Tensor sequence(std::int64_t length, std::int64_t features,
                                    bool batch_first) const {
    return torch::randn(batch_first ? Shape{batch, length, features}
                                    : Shape{length, batch, features});
  }

  Parts operator()(const LinearConfig& config) const {
    const auto options =
        nn::LinearOptions(config.in_features, config.out_features).bias(config.bias);
    const auto input = torch::randn(join(join({batch}, config.input_shape), {config.in_features}));
    return name == "gsm_linear" ? with_one_input(dpnn::Linear(options), input)
                                : with_one_input(nn::Linear(options), input);
  }

  Parts operator()(const ConvConfig& config) const {
    const auto input = torch::randn(join({batch, config.in_channels}, config.input_shape));
    switch (config.input_shape.size()) {
      case 1:
        return with_one_input(nn::Conv1d(conv_options<1>(config)), input);
      case 2:
        return with_one_input(nn::Conv2d(conv_options<2>(config)), input);
      default:
        return with_one_input(nn::Conv3d(conv_options<3>(config)), input);
    }
  }

  Parts operator()(const LayerNormConfig& config) const {
    const Shape& shape = config.input_shape;
    const auto options =
        nn::LayerNormOptions(Shape(shape.end() - config.normalized_axes, shape.end()))
            .eps(config.eps)
            .elementwise_affine(config.elementwise_affine);
    const auto input = torch::randn(join({batch}, shape));
    return with_one_input(nn::LayerNorm(options), input);
  }

  Parts operator()(const InstanceNormConfig& config) const {
    const auto options = nn::InstanceNormOptions(config.num_features)
                             .eps(config.eps)
                             .momentum(config.momentum)
                             .affine(config.affine)
                             .track_running_stats(config.track_running_stats);
    const auto input = torch::randn(join({batch, config.num_features}, config.input_shape));
    switch (config.input_shape.size()) {
      case 1:
        return with_one_input(nn::InstanceNorm1d(options), input);
      case 2:
        return with_one_input(nn::InstanceNorm2d(options), input);
      default:
        return with_one_input(nn::InstanceNorm3d(options), input);
    }
  }

  Parts operator()(const GroupNormConfig& config) const {
    const auto options = nn::GroupNormOptions(config.num_groups, config.num_channels)
                             .eps(config.eps)
                             .affine(config.affine);
    const auto input = torch::randn(join({batch, config.num_channels}, config.input_shape));
    return with_one_input(nn::GroupNorm(options), input);
  }

  Parts operator()(const EmbeddingConfig& config) const {
    const auto options = nn::EmbeddingOptions(config.num_embeddings, config.embedding_dim)
                             .padding_idx(config.padding_idx)
                             .max_norm(config.max_norm)
                             .norm_type(config.norm_type)
                             .scale_grad_by_freq(config.scale_grad_by_freq)
                             .sparse(config.sparse);
    const auto ids =
        torch::randint(config.num_embeddings, join({batch}, config.input_shape), at::kLong);
    return with_one_input(nn::Embedding(options), ids);
  }

  Parts operator()(const AttentionConfig& config) const {
    nn::MultiheadAttention module(nn::MultiheadAttentionOptions(config.embed_dim, config.num_heads)
                                      .dropout(config.dropout)
                                      .bias(config.bias)
                                      .add_bias_kv(config.add_bias_kv)
                                      .add_zero_attn(config.add_zero_attn)
                                      .kdim(config.kdim)
                                      .vdim(config.vdim));
    const bool batch_first = config.batch_first;
    // LibTorch's module is time-first only. Python's transposes in the same way.
    const auto flip = [batch_first](const at::Tensor& tensor) {
      return batch_first ? tensor.transpose(0, 1) : tensor;
    };
    return {module.ptr(),
            {sequence(config.targ_seq_len, config.embed_dim, batch_first),
             sequence(config.source_seq_len, config.kdim, batch_first),
             sequence(config.source_seq_len, config.vdim, batch_first)},
            [module, flip](const Inputs& in) mutable {
              return flip(std::get<0>(module(flip(in[0]), flip(in[1]), flip(in[2]))));
            }};
  }

  Parts operator()(const RecurrentConfig& config) const {
    const auto input = sequence(config.seq_len, config.input_size, config.batch_first);
    const auto state = [&](std::int64_t size) {
      return torch::randn({config.num_layers * (config.bidirectional ? 2 : 1), batch, size});
    };
    if (name == "lstm") {
      nn::LSTM module(recurrent_options<nn::LSTMOptions>(config).proj_size(config.proj_size));
      const auto output_size = config.proj_size > 0 ? config.proj_size : config.hidden_size;
      return {module.ptr(),
              {input, state(output_size), state(config.hidden_size)},
              [module](const Inputs& in) mutable {
                return std::get<0>(module(in[0], std::tuple(in[1], in[2])));
              }};
    }
    const auto with_state = [&](auto module) -> Parts {
      return {module.ptr(), {input, state(config.hidden_size)}, [module](const Inputs& in) mutable {
                return std::get<0>(module(in[0], in[1]));
              }};
    };
    if (name == "gru") {
      return with_state(nn::GRU(recurrent_options<nn::GRUOptions>(config)));
    }
    auto options = recurrent_options<nn::RNNOptions>(config);
    if (config.nonlinearity == "relu") {
      options.nonlinearity(torch::kReLU);
    }
    return with_state(nn::RNN(options));
  }
};

}  // namespace

Workload::Workload(const LayerConfig& config, std::int64_t batch_size, at::Device device) {
  TORCH_CHECK(batch_size > 0, "the batch size is ", batch_size, "; expected at least 1");
  parts_ = std::visit(Builder{config.name, batch_size}, config.section);
  parts_.module->to(device);
  for (auto& input : parts_.inputs) {
    input = input.to(device);
  }
  // A layer without parameters would leave backward nothing to do.
  if (parts_.module->parameters().empty()) {
    parts_.inputs.front().requires_grad_();
  }
  labels_ = torch::randn(forward().sizes()).to(device);
}

at::Tensor Workload::forward() {
  const at::NoGradGuard no_grad;
  return parts_.call(parts_.inputs);
}

void Workload::train_step() {
  at::cross_entropy_loss(parts_.call(parts_.inputs), labels_).backward();
  parts_.module->zero_grad();
  if (const auto& input = parts_.inputs.front(); input.requires_grad()) {
    input.mutable_grad().reset();
  }
}

}  // namespace layers
