#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "layers/config.h"

namespace torch::nn {
class Module;
}  // namespace torch::nn

namespace layers {

/// A layer with one batch of random inputs and labels, and the two steps that Opacus times.
class Workload {
 public:
  using Inputs = std::vector<at::Tensor>;

  /// A module, its inputs, and the call that gives its main output.
  struct Parts {
    std::shared_ptr<torch::nn::Module> module;
    Inputs inputs;
    std::function<at::Tensor(const Inputs&)> call;
  };

  /// Draws from LibTorch's generators. Throws c10::Error unless `batch_size` is positive.
  Workload(const LayerConfig& config, std::int64_t batch_size, at::Device device);

  /// The forward pass alone, with gradients off.
  at::Tensor forward();

  /// Forward, cross-entropy against the labels, backward, and zeroing the gradients.
  void train_step();

  [[nodiscard]] torch::nn::Module& module() const { return *parts_.module; }
  /// The main input, then attention's key and value or a recurrent layer's initial state.
  [[nodiscard]] const Inputs& inputs() const { return parts_.inputs; }
  /// Random floats shaped like the output.
  [[nodiscard]] const at::Tensor& labels() const { return labels_; }

 private:
  Parts parts_;
  at::Tensor labels_;
};

}  // namespace layers
