#include "layers/memory_need.h"

#include <initializer_list>
#include <span>

namespace layers {
namespace {

/// Tensors the size of the output: itself, the labels, and cross-entropy's terms and gradients.
constexpr double kOutputCopies = 7;
/// The input, and a kernel's padded or reordered copy and its gradient.
constexpr double kInputCopies = 3;
/// The parameters, their gradient, and a kernel's reordered copy of each.
constexpr double kParameterCopies = 4;

double product(std::span<const std::int64_t> sizes) {
  double result = 1;
  for (const auto size : sizes) {
    result *= static_cast<double>(size);
  }
  return result;
}

double product(std::initializer_list<std::int64_t> sizes) {
  return product(std::span(sizes.begin(), sizes.size()));
}

/// Counts of floats. All but `parameters` are for one sample.
struct Sizes {
  double parameters = 0;
  double inputs = 0;
  double outputs = 0;
  /// What the layer keeps for its backward pass, and the gradients of that.
  double inner = 0;
};

struct Sizer {
  std::string_view standard;

  static Sizes normalization(double features, double values) {
    return {2 * features, values, values};
  }

  Sizes operator()(const LinearConfig& config) const {
    const double positions = product(config.input_shape);
    return {product({config.in_features + 1, config.out_features}),
            positions * product({config.in_features}), positions * product({config.out_features})};
  }

  Sizes operator()(const ConvConfig& config) const {
    Sizes sizes{product(config.kernel_size) *
                    product({config.in_channels / config.groups + 1, config.out_channels}),
                product({config.in_channels}), product({config.out_channels})};
    for (std::size_t axis = 0; axis < config.input_shape.size(); ++axis) {
      const auto reach = config.dilation[axis] * (config.kernel_size[axis] - 1);
      const auto padded =
          config.input_shape[axis] + (config.padding.empty() ? reach : 2 * config.padding[axis]);
      sizes.inputs *= product({padded});
      sizes.outputs *= product({(padded - reach - 1) / config.stride[axis] + 1});
    }
    return sizes;
  }

  Sizes operator()(const LayerNormConfig& config) const {
    const std::span shape(config.input_shape);
    return normalization(product(shape.last(static_cast<std::size_t>(config.normalized_axes))),
                         product(shape));
  }

  Sizes operator()(const InstanceNormConfig& config) const {
    const double features = product({config.num_features});
    return normalization(features, features * product(config.input_shape));
  }

  Sizes operator()(const GroupNormConfig& config) const {
    const double features = product({config.num_channels});
    return normalization(features, features * product(config.input_shape));
  }

  Sizes operator()(const EmbeddingConfig& config) const {
    const double ids = product(config.input_shape);
    return {product({config.num_embeddings, config.embedding_dim}), 2 * ids,
            ids * product({config.embedding_dim})};
  }

  Sizes operator()(const AttentionConfig& config) const {
    const double queries = product({config.targ_seq_len, config.embed_dim});
    const double scores = product({config.num_heads, config.targ_seq_len, config.source_seq_len});
    const double projected = queries + product({2, config.source_seq_len, config.embed_dim});
    return {product({2, config.embed_dim, config.embed_dim + config.kdim + 3}),
            queries + product({2, config.source_seq_len, config.kdim}), queries,
            5 * scores + 2 * projected};
  }

  Sizes operator()(const RecurrentConfig& config) const {
    const std::int64_t gates = standard == "lstm" ? 4 : (standard == "gru" ? 3 : 1);
    const std::int64_t directions = config.bidirectional ? 2 : 1;
    const std::int64_t hidden = config.hidden_size;
    const double fan_in = product({config.input_size + hidden + 2}) +
                          product({config.num_layers - 1, (directions + 1) * hidden + 2});
    const double outputs = product({config.seq_len, directions, hidden});
    return {product({directions, hidden}) *
                (product({gates}) * fan_in + product({config.num_layers, config.proj_size})),
            product({config.seq_len, config.input_size}), outputs,
            outputs * product({config.num_layers, 4 * gates + 2})};
  }

  Sizes operator()(const CnnConfig& config) const {
    const double image = product({CnnConfig::kImageSize, CnnConfig::kImageSize});
    const double maps = image * product({3, config.channels});
    return {product({config.features() + CnnConfig::kClasses, config.hidden_size}) +
                product({20, config.channels, config.channels}),
            image, CnnConfig::kClasses, 4 * maps};
  }
};

/// How many tensors of per-sample gradients the step holds at once.
double row_copies(const StepSpec& spec) {
  switch (spec.kind) {
    case StepKind::kForward:
    case StepKind::kSparseTrainStep:
    case StepKind::kDpSgdStep:
      return 0;
    case StepKind::kGradsByLoop:
    case StepKind::kGradsByVmap:
      return 2;
    default:
      return spec.config.variant == Variant::kGradSample ? 1 : 0;
  }
}

}  // namespace

double estimate_bytes(const StepSpec& spec) {
  const Sizes sizes = std::visit(Sizer{spec.config.standard}, spec.config.section);
  const double per_sample = kInputCopies * sizes.inputs + kOutputCopies * sizes.outputs +
                            sizes.inner + row_copies(spec) * sizes.parameters;
  return sizeof(float) *
         (kParameterCopies * sizes.parameters + product({spec.batch_size}) * per_sample);
}

}  // namespace layers
