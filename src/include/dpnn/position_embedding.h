#pragma once

#include <dpnn/custom_layer.h>
#include <torch/nn/pimpl.h>

#include <cstdint>

namespace dpnn {

/// A learned table of positions that the batch shares, with per-sample gradients for `weight`. An
/// Embedding of one list of position ids would take each position for a sample.
class PositionEmbeddingImpl : public CustomLayer<PositionEmbeddingImpl> {
 public:
  /// `weight` is [max_length, features], and starts as an Embedding's does.
  PositionEmbeddingImpl(std::int64_t max_length, std::int64_t features);

  void reset() override;
  /// Adds row t of the table to position t of `input`, which is [batch, length, features].
  at::Tensor forward(const at::Tensor& input);

  at::Tensor weight;

 private:
  std::int64_t max_length_;
  std::int64_t features_;
};

TORCH_MODULE(PositionEmbedding);

}  // namespace dpnn
