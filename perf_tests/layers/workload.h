#pragma once

#include <ATen/core/Reduction.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "layers/config.h"
#include "layers/model.h"

namespace dpnn {
class PrivacyEngine;
}  // namespace dpnn

namespace torch::optim {
class Optimizer;
}  // namespace torch::optim

namespace layers {

/// A model on a device, with labels, and the steps that train it.
class Workload {
 public:
  /// Draws from LibTorch's generators. Throws c10::Error unless `batch_size` is positive.
  Workload(const LayerConfig& config, std::int64_t batch_size, at::Device device);

  /// The forward pass alone, with gradients off.
  at::Tensor forward();

  /// Forward, mean cross-entropy against the labels, backward, and zeroing the gradients. With
  /// per-sample gradients on, it has every parameter's dense tensor written.
  void train_step();

  /// The same for an embedding, but it reads the sparse form of the per-sample gradients.
  void sparse_train_step();

  /// For SimpleCNN: dpnn::PrivacyEngine's backward, an SGD update, and zeroing the gradients.
  void dp_sgd_step();

  /// Cross-entropy of the model's output for `inputs`.
  [[nodiscard]] at::Tensor loss(const Tensors& inputs, const at::Tensor& labels,
                                at::Reduction::Reduction reduction) const;
  void zero_grad();

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Tensors& parameters() const { return parameters_; }
  [[nodiscard]] std::vector<std::string> parameter_names() const;
  /// Random floats shaped like the output, or SimpleCNN's classes.
  [[nodiscard]] const at::Tensor& labels() const { return labels_; }
  /// See Step::component_bytes.
  [[nodiscard]] std::map<std::string, std::int64_t> component_bytes() const;

 private:
  void backward() const;

  Model model_;
  Tensors parameters_;
  at::Tensor labels_;
  bool has_grad_samples_;
  std::shared_ptr<torch::optim::Optimizer> optimizer_;
  std::shared_ptr<dpnn::PrivacyEngine> engine_;
};

}  // namespace layers
