#pragma once

// Layer descriptions in the format of Opacus's benchmarks/config.json. Fields have the names and
// defaults of its keys.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace layers {

using Shape = std::vector<std::int64_t>;

/// The input is [batch, *input_shape, in_features].
struct LinearConfig {
  Shape input_shape;
  std::int64_t in_features = 0;
  std::int64_t out_features = 0;
  bool bias = true;
};

/// The input is [batch, in_channels, *input_shape]. Every Shape has one value for each axis.
struct ConvConfig {
  Shape input_shape;
  std::int64_t in_channels = 0;
  std::int64_t out_channels = 0;
  Shape kernel_size;
  Shape stride;
  /// Empty stands for "same".
  Shape padding;
  Shape dilation;
  std::int64_t groups = 1;
  bool bias = true;
  std::string padding_mode = "zeros";
};

/// The input is [batch, *input_shape].
struct LayerNormConfig {
  Shape input_shape;
  /// The key "D": how many trailing axes are normalised.
  std::int64_t normalized_axes = 0;
  double eps = 1e-5;
  bool elementwise_affine = true;
};

/// The input is [batch, num_features, *input_shape].
struct InstanceNormConfig {
  Shape input_shape;
  std::int64_t num_features = 0;
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
};

/// The input is [batch, num_channels, *input_shape].
struct GroupNormConfig {
  Shape input_shape;
  std::int64_t num_groups = 0;
  std::int64_t num_channels = 0;
  double eps = 1e-5;
  bool affine = true;
};

/// The input is [batch, *input_shape] ids.
struct EmbeddingConfig {
  Shape input_shape;
  std::int64_t num_embeddings = 0;
  std::int64_t embedding_dim = 0;
  std::optional<std::int64_t> padding_idx;
  std::optional<double> max_norm;
  double norm_type = 2;
  bool scale_grad_by_freq = false;
  bool sparse = false;
};

/// Queries have targ_seq_len positions, and keys and values have source_seq_len.
struct AttentionConfig {
  std::int64_t source_seq_len = 0;
  std::int64_t targ_seq_len = 0;
  std::int64_t embed_dim = 0;
  std::int64_t num_heads = 0;
  std::int64_t kdim = 0;
  std::int64_t vdim = 0;
  double dropout = 0;
  bool bias = true;
  bool add_bias_kv = false;
  bool add_zero_attn = false;
  bool batch_first = false;
};

/// The section "rnn_base", which serves RNN, GRU and LSTM.
struct RecurrentConfig {
  std::int64_t seq_len = 0;
  std::int64_t input_size = 0;
  std::int64_t hidden_size = 0;
  std::int64_t num_layers = 1;
  /// LSTM only.
  std::int64_t proj_size = 0;
  /// RNN only.
  std::string nonlinearity = "tanh";
  double dropout = 0;
  /// Opacus's default, unlike torch.nn's.
  bool bias = false;
  bool batch_first = false;
  bool bidirectional = false;
};

using Section = std::variant<LinearConfig, ConvConfig, LayerNormConfig, InstanceNormConfig,
                             GroupNormConfig, EmbeddingConfig, AttentionConfig, RecurrentConfig>;

/// Keys and their values as text, sorted by key.
using Settings = std::vector<std::pair<std::string, std::string>>;

struct LayerConfig {
  /// One of layer_names().
  std::string name;
  Section section;
  /// What the file gives for this layer, without the defaults.
  Settings settings;
};

/// The layers that can be built, by Opacus's names.
std::vector<std::string> layer_names();

/// The torch::nn layer that the named dpnn layer stands in for; nothing for any other name.
std::optional<std::string> twin_of(std::string_view layer);

/// Checks the whole file and returns one layer's part. Throws std::runtime_error, which names the
/// file, the JSON path and the valid choices.
LayerConfig read_layer_config(const std::filesystem::path& file, std::string_view layer);

}  // namespace layers
