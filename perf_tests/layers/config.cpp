#include "layers/config.h"

#include <perfgate/layer_bench.h>

#include <algorithm>

#include "layers/section_reader.h"

namespace layers {
namespace {

/// An input_shape whose length picks the 1d, 2d or 3d layer.
Shape spatial_shape(SectionReader& in) {
  auto shape = in.shape("input_shape");
  in.require(!shape.empty() && shape.size() <= 3, "input_shape", "a list of 1 to 3 sizes");
  return shape;
}

Section read_linear(SectionReader& in) {
  LinearConfig config;
  config.input_shape = in.shape("input_shape");
  config.in_features = in.size("in_features");
  config.out_features = in.size("out_features");
  config.bias = in.flag("bias", config.bias);
  return config;
}

void check_conv_axis(const SectionReader& in, const ConvConfig& config, std::size_t axis) {
  const auto size = config.input_shape[axis];
  const auto reach = config.dilation[axis] * (config.kernel_size[axis] - 1);
  const bool same = config.padding.empty();
  const auto padding = same ? (reach + 1) / 2 : config.padding[axis];
  in.require(!same || config.stride[axis] == 1, "stride", "1, because padding is \"same\"");
  in.require(reach < size + 2 * padding, "kernel_size",
             "a kernel that, dilated, fits in the padded input");
  in.require(config.padding_mode != "reflect" || padding < size, "padding",
             "less than the input's size, because padding_mode is \"reflect\"");
  in.require(config.padding_mode != "circular" || padding <= size, "padding",
             "at most the input's size, because padding_mode is \"circular\"");
}

Section read_conv(SectionReader& in) {
  ConvConfig config;
  config.input_shape = spatial_shape(in);
  const auto axes = config.input_shape.size();
  const auto per_axis_or_least = [&](const std::string& key, std::int64_t least) {
    return in.has(key) ? in.per_axis(key, axes, least) : Shape(axes, least);
  };
  config.in_channels = in.size("in_channels");
  config.out_channels = in.size("out_channels");
  config.kernel_size = in.per_axis("kernel_size", axes, 1);
  config.stride = per_axis_or_least("stride", 1);
  config.dilation = per_axis_or_least("dilation", 1);
  if (!in.has_string("padding")) {
    config.padding = per_axis_or_least("padding", 0);
  } else if (in.choice("padding", {"valid", "same"}) == "valid") {
    config.padding = Shape(axes, 0);
  }
  config.groups = in.size("groups", config.groups);
  config.bias = in.flag("bias", config.bias);
  config.padding_mode = in.choice("padding_mode", {"zeros", "reflect", "replicate", "circular"});
  in.require(config.in_channels % config.groups == 0 && config.out_channels % config.groups == 0,
             "groups", "a divisor of in_channels and of out_channels");
  for (std::size_t axis = 0; axis < axes; ++axis) {
    check_conv_axis(in, config, axis);
  }
  return config;
}

Section read_layer_norm(SectionReader& in) {
  LayerNormConfig config;
  config.input_shape = in.shape("input_shape");
  config.normalized_axes = in.size("D");
  config.eps = in.non_negative("eps", config.eps);
  config.elementwise_affine = in.flag("elementwise_affine", config.elementwise_affine);
  in.require(config.normalized_axes <= std::ssize(config.input_shape), "D",
             "at most the length of input_shape");
  return config;
}

Section read_instance_norm(SectionReader& in) {
  InstanceNormConfig config;
  config.input_shape = spatial_shape(in);
  in.require(std::ranges::max(config.input_shape) > 1, "input_shape",
             "more than one value to normalise");
  config.num_features = in.size("num_features");
  config.eps = in.non_negative("eps", config.eps);
  config.momentum = in.fraction("momentum", config.momentum);
  config.affine = in.flag("affine", config.affine);
  config.track_running_stats = in.flag("track_running_stats", config.track_running_stats);
  return config;
}

Section read_group_norm(SectionReader& in) {
  GroupNormConfig config;
  config.input_shape = in.shape("input_shape");
  config.num_groups = in.size("num_groups");
  config.num_channels = in.size("num_channels");
  config.eps = in.non_negative("eps", config.eps);
  config.affine = in.flag("affine", config.affine);
  in.require(config.num_channels % config.num_groups == 0, "num_groups",
             "a divisor of num_channels");
  return config;
}

Section read_embedding(SectionReader& in) {
  EmbeddingConfig config;
  config.input_shape = in.shape("input_shape");
  config.num_embeddings = in.size("num_embeddings");
  config.embedding_dim = in.size("embedding_dim");
  if (in.has("padding_idx")) {
    config.padding_idx =
        in.integer("padding_idx", -config.num_embeddings, config.num_embeddings - 1);
  }
  if (in.has("max_norm")) {
    config.max_norm = in.non_negative("max_norm", 0);
  }
  config.norm_type = in.non_negative("norm_type", config.norm_type);
  config.scale_grad_by_freq = in.flag("scale_grad_by_freq", config.scale_grad_by_freq);
  config.sparse = in.flag("sparse", config.sparse);
  in.require(!config.sparse || !config.scale_grad_by_freq, "sparse",
             "false, because scale_grad_by_freq is true");
  return config;
}

Section read_attention(SectionReader& in) {
  AttentionConfig config;
  config.source_seq_len = in.size("source_seq_len");
  config.targ_seq_len = in.size("targ_seq_len");
  config.embed_dim = in.size("embed_dim");
  config.num_heads = in.size("num_heads");
  config.kdim = in.size("kdim", config.embed_dim);
  config.vdim = in.size("vdim", config.embed_dim);
  config.dropout = in.fraction("dropout", config.dropout);
  config.bias = in.flag("bias", config.bias);
  config.add_bias_kv = in.flag("add_bias_kv", config.add_bias_kv);
  config.add_zero_attn = in.flag("add_zero_attn", config.add_zero_attn);
  config.batch_first = in.flag("batch_first", config.batch_first);
  in.require(config.embed_dim % config.num_heads == 0, "num_heads", "a divisor of embed_dim");
  in.require(config.kdim == config.vdim, in.has("vdim") ? "vdim" : "kdim",
             "kdim and vdim to be equal, as LibTorch's attention needs");
  return config;
}

Section read_recurrent(SectionReader& in) {
  RecurrentConfig config;
  config.seq_len = in.size("seq_len");
  config.input_size = in.size("input_size");
  config.hidden_size = in.size("hidden_size");
  config.num_layers = in.size("num_layers", config.num_layers);
  if (in.has("proj_size")) {
    config.proj_size = in.integer("proj_size", 0, SectionReader::kMaxSize);
  }
  config.nonlinearity = in.choice("nonlinearity", {"tanh", "relu"});
  config.dropout = in.fraction("dropout", config.dropout);
  config.bias = in.flag("bias", config.bias);
  config.batch_first = in.flag("batch_first", config.batch_first);
  config.bidirectional = in.flag("bidirectional", config.bidirectional);
  in.require(config.proj_size < config.hidden_size, "proj_size", "less than hidden_size");
  return config;
}

struct SectionFormat {
  std::string name;
  Section (*read)(SectionReader&);
  std::vector<std::string> keys;
};

std::vector<SectionFormat> section_formats() {
  return {
      {"linear", read_linear, {"input_shape", "in_features", "out_features", "bias"}},
      {"conv",
       read_conv,
       {"input_shape", "in_channels", "out_channels", "kernel_size", "stride", "padding",
        "dilation", "groups", "bias", "padding_mode"}},
      {"layernorm", read_layer_norm, {"input_shape", "D", "eps", "elementwise_affine"}},
      {"instancenorm",
       read_instance_norm,
       {"input_shape", "num_features", "eps", "momentum", "affine", "track_running_stats"}},
      {"groupnorm",
       read_group_norm,
       {"input_shape", "num_groups", "num_channels", "eps", "affine"}},
      {"embedding",
       read_embedding,
       {"input_shape", "num_embeddings", "embedding_dim", "padding_idx", "max_norm", "norm_type",
        "scale_grad_by_freq", "sparse"}},
      {"mha",
       read_attention,
       {"source_seq_len", "targ_seq_len", "embed_dim", "num_heads", "kdim", "vdim", "dropout",
        "bias", "add_bias_kv", "add_zero_attn", "batch_first"}},
      {"rnn_base",
       read_recurrent,
       {"seq_len", "input_size", "hidden_size", "num_layers", "proj_size", "nonlinearity",
        "dropout", "bias", "batch_first", "bidirectional"}},
  };
}

}  // namespace

LayerConfig read_layer_config(const std::filesystem::path& file, std::string_view layer) {
  const LayerName& known = find_layer(layer);
  const auto json = nlohmann::json::parse(perfgate::layer_bench::read_json(file), nullptr, true,
                                          /*ignore_comments=*/true);
  const ConfigNode root{&json, file.string() + ": at $"};
  const auto formats = section_formats();
  std::vector<std::string> section_names(formats.size());
  std::ranges::transform(formats, section_names.begin(), &SectionFormat::name);
  root.allow_only(section_names);

  std::optional<LayerConfig> config;
  for (const auto& format : formats) {
    if (json.contains(format.name)) {
      SectionReader reader(root.at(format.name), format.keys);
      auto section = format.read(reader);
      if (format.name == known.section) {
        config = {std::string(known.standard), known.variant, std::move(section),
                  reader.settings()};
      }
    }
  }
  if (!config) {
    root.fail("missing the section \"" + std::string(known.section) + "\", which " +
              std::string(layer) + " needs");
  }
  return *std::move(config);
}

LayerConfig simple_cnn(const CnnConfig& sizes) {
  return {"simple_cnn",
          Variant::kGradSample,
          sizes,
          {{"channels", std::to_string(sizes.channels)},
           {"hidden_size", std::to_string(sizes.hidden_size)}}};
}

}  // namespace layers
