#include "sources/ops/engine/modules.h"

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/instancenorm.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/loss.h>
#include <torch/nn/modules/normalization.h>
#include <torch/nn/modules/pooling.h>
#include <torch/nn/modules/rnn.h>

#include "io/text.h"
#include "sources/ops/engine/calls.h"

namespace perfgate::ops {
namespace {

namespace nn = torch::nn;
using Kinds = std::map<std::string, ModuleKind>;

constexpr const char* kOneTensor = "Tensor input";

/// Typed access to the constructor's arguments.
class Given {
 public:
  /*implicit*/ Given(const BuildArguments& arguments) : arguments_(&arguments) {}

  const c10::IValue& operator[](const char* name) const { return arguments_->at(name); }
  [[nodiscard]] std::int64_t number(const char* name) const { return (*this)[name].toInt(); }
  [[nodiscard]] double real(const char* name) const { return (*this)[name].toDouble(); }
  [[nodiscard]] bool flag(const char* name) const { return (*this)[name].toBool(); }
  [[nodiscard]] std::vector<std::int64_t> sizes(const char* name) const {
    return (*this)[name].toIntVector();
  }
  template <class Value>
  [[nodiscard]] std::optional<Value> maybe(const char* name) const {
    return (*this)[name].toOptional<Value>();
  }
  /// The choice at the position of the argument's text in `names`.
  template <class Choice>
  [[nodiscard]] Choice choose(const char* name, const std::vector<std::string>& names,
                              const std::vector<Choice>& choices) const {
    const auto found = std::ranges::find(names, (*this)[name].toStringRef());
    if (found == names.end()) {
      throw BuildError(fmt::format("{} must be one of {}", name, join(names, ", ")));
    }
    return choices[found - names.begin()];
  }

 private:
  const BuildArguments* arguments_;
};

at::Tensor tensor_or_none(const c10::IValue& value) {
  return value.isNone() ? at::Tensor() : value.toTensor();
}

template <class Module, class Call>
Layer layer(const Module& module, Call call) {
  return {module.ptr(), [impl = module.ptr(), call](Stack& stack) {
            stack[0] = call(*impl, stack);
            stack.resize(1);
          }};
}

template <class Module>
Layer unary(const Module& module) {
  return layer(module, [](auto& impl, Stack& in) { return impl.forward(in[0].toTensor()); });
}

template <class Module>
Layer loss(const Module& module) {
  return layer(module, [](auto& impl, Stack& in) {
    return impl.forward(in[0].toTensor(), in[1].toTensor());
  });
}

void add(Kinds& kinds, const std::string& name, const std::string& constructor,
         const std::function<Layer(Given)>& make, const char* forward = kOneTensor) {
  ModuleKind& kind = kinds["torch.nn." + name];
  kind.constructors.push_back(constructor);
  kind.forward = forward;
  kind.make = make;
}

template <std::size_t D, class Conv, class Transposed>
void add_convolutions(Kinds& kinds) {
  const std::string ints = fmt::format("int[{}]", D);
  const std::string start =
      fmt::format("int in_channels, int out_channels, {} kernel_size, {} stride=1, ", ints, ints);
  const auto common = [](auto options, Given given) {
    options.stride(given.sizes("stride")).dilation(given.sizes("dilation"));
    return options.groups(given.number("groups")).bias(given.flag("bias"));
  };
  const auto make = [common](Given given) {
    using Options = nn::ConvOptions<D>;
    Options options = common(Options(given.number("in_channels"), given.number("out_channels"),
                                     given.sizes("kernel_size")),
                             given);
    using Padding = typename Options::padding_t;
    options.padding(
        given["padding"].isString()
            ? given.choose<Padding>("padding", {"valid", "same"}, {torch::kValid, torch::kSame})
            : Padding(torch::ExpandingArray<D>(given.sizes("padding"))));
    return unary(Conv(options.padding_mode(given.choose<typename Options::padding_mode_t>(
        "padding_mode", {"zeros", "reflect", "replicate", "circular"},
        {torch::kZeros, torch::kReflect, torch::kReplicate, torch::kCircular}))));
  };
  for (const std::string& padding : {ints + " padding=0", std::string("str padding='valid'")}) {
    add(kinds, fmt::format("Conv{}d", D),
        fmt::format("{}{}, {} dilation=1, int groups=1, bool bias=True, str padding_mode='zeros'",
                    start, padding, ints),
        make);
  }
  add(kinds, fmt::format("ConvTranspose{}d", D),
      fmt::format(
          "{}{} padding=0, {} output_padding=0, int groups=1, bool bias=True, {} dilation=1", start,
          ints, ints, ints),
      [common](Given given) {
        const nn::ConvTransposeOptions<D> options(
            given.number("in_channels"), given.number("out_channels"), given.sizes("kernel_size"));
        return unary(Transposed(common(options, given)
                                    .padding(given.sizes("padding"))
                                    .output_padding(given.sizes("output_padding"))));
      });
}

template <std::size_t D, class Max, class Average, class Adaptive>
void add_pools(Kinds& kinds) {
  const std::string ints = fmt::format("int[{}]", D);
  const std::string start =
      fmt::format("{} kernel_size, {}? stride=None, {} padding=0, ", ints, ints, ints);
  const auto common = [](auto options, Given given) {
    options.stride(given.sizes(given["stride"].isNone() ? "kernel_size" : "stride"));
    return options.padding(given.sizes("padding")).ceil_mode(given.flag("ceil_mode"));
  };
  add(kinds, fmt::format("MaxPool{}d", D),
      fmt::format("{}{} dilation=1, bool return_indices=False, bool ceil_mode=False", start, ints),
      [common](Given given) {
        const Max module(common(nn::MaxPoolOptions<D>(given.sizes("kernel_size")), given)
                             .dilation(given.sizes("dilation")));
        return !given.flag("return_indices") ? unary(module)
                                             : layer(module, [](auto& impl, Stack& in) {
                                                 return impl.forward_with_indices(in[0].toTensor());
                                               });
      });
  add(kinds, fmt::format("AvgPool{}d", D),
      start + "bool ceil_mode=False, bool count_include_pad=True", [common](Given given) {
        return unary(Average(common(nn::AvgPoolOptions<D>(given.sizes("kernel_size")), given)
                                 .count_include_pad(given.flag("count_include_pad"))));
      });
  add(kinds, fmt::format("AdaptiveAvgPool{}d", D), ints + " output_size", [](Given given) {
    using Options = decltype(Adaptive::Impl::options);
    return unary(Adaptive(Options(given.sizes("output_size"))));
  });
}

template <class Norm>
void add_norm(Kinds& kinds, const char* name) {
  const char* const usual = name[0] == 'B' ? "True" : "False";  // BatchNorm, or InstanceNorm.
  add(kinds, name,
      fmt::format("int num_features, float eps=1e-05, float momentum=0.1, bool affine={}, bool "
                  "track_running_stats={}",
                  usual, usual),
      [](Given given) {
        return unary(Norm(decltype(Norm::Impl::options)(given.number("num_features"))
                              .eps(given.real("eps"))
                              .momentum(given.real("momentum"))
                              .affine(given.flag("affine"))
                              .track_running_stats(given.flag("track_running_stats"))));
      });
}

void add_norms(Kinds& kinds) {
  add_norm<nn::BatchNorm1d>(kinds, "BatchNorm1d");
  add_norm<nn::BatchNorm2d>(kinds, "BatchNorm2d");
  add_norm<nn::BatchNorm3d>(kinds, "BatchNorm3d");
  add_norm<nn::InstanceNorm1d>(kinds, "InstanceNorm1d");
  add_norm<nn::InstanceNorm2d>(kinds, "InstanceNorm2d");
  add_norm<nn::InstanceNorm3d>(kinds, "InstanceNorm3d");
  add(kinds, "LayerNorm", "int[] normalized_shape, float eps=1e-05, bool elementwise_affine=True",
      [](Given given) {
        return unary(nn::LayerNorm(nn::LayerNormOptions(given.sizes("normalized_shape"))
                                       .eps(given.real("eps"))
                                       .elementwise_affine(given.flag("elementwise_affine"))));
      });
  add(kinds, "GroupNorm", "int num_groups, int num_channels, float eps=1e-05, bool affine=True",
      [](Given given) {
        return unary(nn::GroupNorm(
            nn::GroupNormOptions(given.number("num_groups"), given.number("num_channels"))
                .eps(given.real("eps"))
                .affine(given.flag("affine"))));
      });
}

void add_activations(Kinds& kinds) {
  add(kinds, "ReLU", "bool inplace=False",
      [](Given given) { return unary(nn::ReLU(nn::ReLUOptions(given.flag("inplace")))); });
  add(kinds, "LeakyReLU", "float negative_slope=0.01, bool inplace=False", [](Given given) {
    return unary(nn::LeakyReLU(nn::LeakyReLUOptions()
                                   .negative_slope(given.real("negative_slope"))
                                   .inplace(given.flag("inplace"))));
  });
  add(kinds, "GELU", "str approximate='none'", [](Given given) {
    return unary(nn::GELU(nn::GELUOptions().approximate(given["approximate"].toStringRef())));
  });
  add(kinds, "SiLU", "", [](Given /*given*/) { return unary(nn::SiLU()); });
  add(kinds, "Sigmoid", "", [](Given /*given*/) { return unary(nn::Sigmoid()); });
  add(kinds, "Tanh", "", [](Given /*given*/) { return unary(nn::Tanh()); });
  add(kinds, "Softmax", "int dim",
      [](Given given) { return unary(nn::Softmax(given.number("dim"))); });
  add(kinds, "Dropout", "float p=0.5, bool inplace=False", [](Given given) {
    return unary(nn::Dropout(nn::DropoutOptions(given.real("p")).inplace(given.flag("inplace"))));
  });
}

void add_embeddings(Kinds& kinds) {
  const auto common = [](auto options, Given given) {
    return options.padding_idx(given.maybe<std::int64_t>("padding_idx"))
        .max_norm(given.maybe<double>("max_norm"))
        .norm_type(given.real("norm_type"))
        .scale_grad_by_freq(given.flag("scale_grad_by_freq"))
        .sparse(given.flag("sparse"));
  };
  const char* const sizes = "int num_embeddings, int embedding_dim, ";
  const char* const norm =
      "float? max_norm=None, float norm_type=2.0, bool scale_grad_by_freq=False";
  add(kinds, "Embedding",
      fmt::format("{}int? padding_idx=None, {}, bool sparse=False", sizes, norm),
      [common](Given given) {
        return unary(nn::Embedding(common(
            nn::EmbeddingOptions(given.number("num_embeddings"), given.number("embedding_dim")),
            given)));
      });
  const auto make_bag = [common](Given given) {
    const nn::EmbeddingBag module(
        common(
            nn::EmbeddingBagOptions(given.number("num_embeddings"), given.number("embedding_dim")),
            given)
            .mode(given.choose<nn::EmbeddingBagMode>("mode", {"sum", "mean", "max"},
                                                     {torch::kSum, torch::kMean, torch::kMax}))
            .include_last_offset(given.flag("include_last_offset")));
    return layer(module, [](auto& impl, Stack& in) {
      return impl.forward(in[0].toTensor(), tensor_or_none(in[1]), tensor_or_none(in[2]));
    });
  };
  add(kinds, "EmbeddingBag",
      fmt::format("{}{}, str mode='mean', bool sparse=False, *, bool include_last_offset=False, "
                  "int? padding_idx=None",
                  sizes, norm),
      make_bag, "Tensor input, Tensor? offsets=None, Tensor? per_sample_weights=None");
}

void add_recurrent(Kinds& kinds) {
  const char* const start = "int input_size, int hidden_size, int num_layers=1, ";
  const char* const end =
      "bool bias=True, bool batch_first=False, float dropout=0.0, bool bidirectional=False";
  const auto common = []<class Options>(std::type_identity<Options> /*type*/, Given given) {
    return Options(Options(given.number("input_size"), given.number("hidden_size"))
                       .num_layers(given.number("num_layers"))
                       .bias(given.flag("bias"))
                       .batch_first(given.flag("batch_first"))
                       .dropout(given.real("dropout"))
                       .bidirectional(given.flag("bidirectional")));
  };
  const auto with_state = [](auto& impl, Stack& in) {
    return impl.forward(in[0].toTensor(), tensor_or_none(in[1]));
  };
  const auto make_rnn = [=](Given given) {
    return layer(nn::RNN(common(std::type_identity<nn::RNNOptions>(), given)
                             .nonlinearity(given.choose<nn::RNNOptions::nonlinearity_t>(
                                 "nonlinearity", {"tanh", "relu"}, {torch::kTanh, torch::kReLU}))),
                 with_state);
  };
  const auto make_gru = [=](Given given) {
    return layer(nn::GRU(common(std::type_identity<nn::GRUOptions>(), given)), with_state);
  };
  const auto make_lstm = [=](Given given) {
    return layer(nn::LSTM(common(std::type_identity<nn::LSTMOptions>(), given)),
                 [](auto& impl, Stack& in) {
                   std::optional<std::tuple<at::Tensor, at::Tensor>> state;
                   if (!in[1].isNone()) {
                     state.emplace(in[1].toTensorList().get(0), in[1].toTensorList().get(1));
                   }
                   return impl.forward(in[0].toTensor(), state);
                 });
  };
  add(kinds, "RNN", fmt::format("{}str nonlinearity='tanh', {}", start, end), make_rnn,
      "Tensor input, Tensor? hx=None");
  add(kinds, "GRU", fmt::format("{}{}", start, end), make_gru, "Tensor input, Tensor? hx=None");
  add(kinds, "LSTM", fmt::format("{}{}", start, end), make_lstm, "Tensor input, Tensor[]? hx=None");
}

template <class Loss>
void add_loss(Kinds& kinds, const char* name) {
  const auto make = [](Given given) {
    using Options = decltype(Loss::Impl::options);
    return loss(Loss(Options().reduction(given.choose<typename Options::reduction_t>(
        "reduction", {"none", "mean", "sum"}, {torch::kNone, torch::kMean, torch::kSum}))));
  };
  add(kinds, name, "*, str reduction='mean'", make, "Tensor input, Tensor target");
}

void add_others(Kinds& kinds) {
  add(kinds, "Linear", "int in_features, int out_features, bool bias=True", [](Given given) {
    return unary(
        nn::Linear(nn::LinearOptions(given.number("in_features"), given.number("out_features"))
                       .bias(given.flag("bias"))));
  });
  const auto make_attention = [](Given given) {
    const nn::MultiheadAttention module(
        nn::MultiheadAttentionOptions(given.number("embed_dim"), given.number("num_heads"))
            .dropout(given.real("dropout"))
            .bias(given.flag("bias")));
    return layer(module, [](auto& impl, Stack& in) {
      return impl.forward(in[0].toTensor(), in[1].toTensor(), in[2].toTensor(),
                          tensor_or_none(in[3]), in[4].toBool(), tensor_or_none(in[5]));
    });
  };
  add(kinds, "MultiheadAttention",
      "int embed_dim, int num_heads, float dropout=0.0, bool bias=True", make_attention,
      "Tensor query, Tensor key, Tensor value, Tensor? key_padding_mask=None, "
      "bool need_weights=True, Tensor? attn_mask=None");
  add_loss<nn::L1Loss>(kinds, "L1Loss");
  add_loss<nn::MSELoss>(kinds, "MSELoss");
  add_loss<nn::BCELoss>(kinds, "BCELoss");
  add_loss<nn::CrossEntropyLoss>(kinds, "CrossEntropyLoss");
  kinds["pytorch.model.alex_net"] = {
      {""}, kOneTensor, [](Given /*given*/) { return make_alexnet(); }};
  kinds["pytorch.model.resnet"] = {
      {""}, kOneTensor, [](Given /*given*/) { return make_resnet50(); }};
}

}  // namespace

const Kinds& module_kinds() {
  static const Kinds kKinds = [] {
    Kinds kinds;
    add_convolutions<1, nn::Conv1d, nn::ConvTranspose1d>(kinds);
    add_convolutions<2, nn::Conv2d, nn::ConvTranspose2d>(kinds);
    add_convolutions<3, nn::Conv3d, nn::ConvTranspose3d>(kinds);
    add_pools<1, nn::MaxPool1d, nn::AvgPool1d, nn::AdaptiveAvgPool1d>(kinds);
    add_pools<2, nn::MaxPool2d, nn::AvgPool2d, nn::AdaptiveAvgPool2d>(kinds);
    add_pools<3, nn::MaxPool3d, nn::AvgPool3d, nn::AdaptiveAvgPool3d>(kinds);
    add_norms(kinds);
    add_activations(kinds);
    add_embeddings(kinds);
    add_recurrent(kinds);
    add_others(kinds);
    return kinds;
  }();
  return kKinds;
}

std::vector<at::Tensor> place_layer(const Layer& layer, const BuildArguments& arguments) {
  layer.module->to(arguments.at("device").toDevice());
  if (const c10::IValue& dtype = arguments.at("dtype"); !dtype.isNone()) {
    layer.module->to(dtype.toScalarType());
  }
  return layer.module->parameters();
}

}  // namespace perfgate::ops
