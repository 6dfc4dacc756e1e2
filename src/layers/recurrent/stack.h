#pragma once

// All layers and directions of a recurrent module: checks, states, dropout and layout.

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>

#include "layers/recurrent/sweep.h"

namespace dpnn::recurrent {

/// A module, as one forward pass sees it.
struct Stack {
  Cell cell = Cell::kTanh;
  std::int64_t input_size = 0;
  std::int64_t hidden_size = 0;
  std::int64_t proj_size = 0;
  std::int64_t layers = 1;
  std::int64_t directions = 1;
  bool has_bias = true;
  bool batch_first = false;
  /// Zero outside training.
  double dropout = 0;
  /// In the twin's order.
  at::TensorList parameters;
  bool grad_sample_enabled = true;
  /// Whether the caller can run the twin instead.
  bool has_twin = true;
};

/// The parts of a PackedSequence that say which row is whose.
struct Packing {
  at::Tensor batch_sizes;
  /// Undefined if the caller had sorted the batch.
  at::Tensor sorted_indices;
};

/// Takes the input and the initial states, of which the latter may be undefined, and gives the
/// output and the final states, all shaped as the twin's. Gives nothing where the twin should run
/// instead: in a private call, and where no per-sample gradients are wanted and the fused kernels
/// do not suit.
std::optional<Results> run_padded(const Stack& stack, const at::Tensor& input,
                                  const at::Tensor& hidden, const at::Tensor& cell);
std::optional<Results> run_packed(const Stack& stack, const at::Tensor& data,
                                  const Packing& packing, const at::Tensor& hidden,
                                  const at::Tensor& cell);

}  // namespace dpnn::recurrent
