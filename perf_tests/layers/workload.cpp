#include "layers/workload.h"

#include <dpnn/embedding.h>
#include <dpnn/grad_sample.h>
#include <dpnn/privacy_engine.h>
#include <torch/nn/module.h>
#include <torch/optim/sgd.h>

namespace layers {
namespace {

constexpr double kMaxNorm = 1;
constexpr double kNoiseMultiplier = 1;
/// Small, so that thousands of noisy steps leave the weights, and so the time, much as they were.
constexpr double kLearningRate = 1e-4;

std::int64_t bytes_of(const Tensors& tensors) {
  std::size_t bytes = 0;
  for (const auto& tensor : tensors) {
    bytes += tensor.defined() ? tensor.nbytes() : 0;
  }
  return static_cast<std::int64_t>(bytes);
}

}  // namespace

Workload::Workload(const LayerConfig& config, std::int64_t batch_size, at::Device device)
    : model_(build_model(config, batch_size)),
      has_grad_samples_(config.variant == Variant::kGradSample) {
  model_.module->to(device);
  parameters_ = model_.module->parameters();
  for (auto& input : model_.inputs) {
    input = input.to(device);
  }
  // A layer without parameters would leave backward nothing to do.
  if (parameters_.empty()) {
    model_.inputs.front().requires_grad_();
  }
  // One-hot, because from C++ vmap has no rule for class indices, and would loop over the samples.
  labels_ = std::holds_alternative<CnnConfig>(config.section)
                ? torch::eye(CnnConfig::kClasses)
                      .index_select(0, torch::randint(CnnConfig::kClasses, {batch_size}, at::kLong))
                : torch::randn(forward().sizes().vec());
  labels_ = labels_.to(device);
}

at::Tensor Workload::forward() {
  const at::NoGradGuard no_grad;
  return model_.call(model_.inputs);
}

void Workload::train_step() {
  backward();
  if (has_grad_samples_) {
    for (const auto& parameter : parameters_) {
      dpnn::grad_sample(parameter);
    }
  }
  zero_grad();
}

void Workload::sparse_train_step() {
  backward();
  dpnn::sparse_grad_sample(parameters_.at(0));
  zero_grad();
}

void Workload::dp_sgd_step() {
  if (!optimizer_) {
    optimizer_ = std::make_shared<torch::optim::SGD>(parameters_, kLearningRate);
    engine_ = std::make_shared<dpnn::PrivacyEngine>(
        parameters_, dpnn::PrivacyEngineOptions(kMaxNorm, kNoiseMultiplier,
                                                static_cast<double>(labels_.size(0))));
  }
  engine_->backward(
      [this](const at::Tensor& input, const at::Tensor& labels) {
        return loss({input}, labels, at::Reduction::None);
      },
      model_.inputs.front(), labels_);
  optimizer_->step();
  zero_grad();
}

at::Tensor Workload::loss(const Tensors& inputs, const at::Tensor& labels,
                          at::Reduction::Reduction reduction) const {
  return at::cross_entropy_loss(model_.call(inputs), labels, {}, reduction);
}

void Workload::zero_grad() {
  model_.module->zero_grad();
  if (const auto& input = model_.inputs.front(); input.requires_grad()) {
    input.mutable_grad().reset();
  }
}

std::vector<std::string> Workload::parameter_names() const {
  return model_.module->named_parameters().keys();
}

std::map<std::string, std::int64_t> Workload::component_bytes() const {
  std::map<std::string, std::int64_t> bytes{
      {"layer", bytes_of(parameters_) + bytes_of(model_.module->buffers())},
      {"labels", bytes_of({labels_})}};
  for (std::size_t index = 0; index < model_.inputs.size(); ++index) {
    bytes[model_.input_names.at(index)] = bytes_of({model_.inputs[index]});
  }
  return bytes;
}

void Workload::backward() const { loss(model_.inputs, labels_, at::Reduction::Mean).backward(); }

}  // namespace layers
