// ATen/functorch is internal to LibTorch and may change, so no other perf code uses it.

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/DynamicLayer.h>
#include <ATen/functorch/TensorWrapper.h>
#include <torch/csrc/autograd/autograd.h>

#include <utility>

#include "layers/per_sample.h"

namespace layers {
namespace {

namespace functorch = at::functorch;

/// Keeps a transform on functorch's stack for its lifetime.
class Transform {
 public:
  static Transform vmap(std::int64_t batch_size) {
    return Transform(functorch::initAndPushDynamicLayer(functorch::TransformType::Vmap, batch_size,
                                                        functorch::RandomnessType::Error));
  }
  static Transform grad() {
    return Transform(functorch::initAndPushDynamicLayer(functorch::TransformType::Grad, {}, {},
                                                        c10::GradMode::is_enabled()));
  }
  Transform(const Transform&) = delete;
  Transform& operator=(const Transform&) = delete;
  ~Transform() { functorch::popDynamicLayerAndDeleteMetadata(); }

  [[nodiscard]] std::int64_t level() const { return level_; }

 private:
  explicit Transform(std::int64_t level) : level_(level) {}

  std::int64_t level_;
};

/// Makes a model compute with other parameters for its lifetime.
class Substitution {
 public:
  Substitution(const Model& model, Tensors parameters)
      : model_(&model), parameters_(std::move(parameters)) {
    TORCH_CHECK(model.parameter_slots.size() == parameters_.size(),
                "vmap cannot replace the parameters of this model");
    swap();
  }
  Substitution(const Substitution&) = delete;
  Substitution& operator=(const Substitution&) = delete;
  ~Substitution() { swap(); }

 private:
  void swap() {
    for (std::size_t index = 0; index < parameters_.size(); ++index) {
      std::swap(*model_->parameter_slots[index], parameters_[index]);
    }
  }

  const Model* model_;
  Tensors parameters_;
};

/// The gradients of one sample's loss, as plain tensors of the enclosing transform.
Tensors grad_of_loss(const Workload& workload, const Tensors& parameters, const at::Tensor& sample,
                     const at::Tensor& label) {
  const auto transform = Transform::grad();
  const auto wrap = [&](const at::Tensor& tensor) {
    return functorch::makeTensorWrapper(tensor, transform.level());
  };
  Tensors tracked;
  for (const auto& parameter : parameters) {
    tracked.push_back(wrap(parameter).set_requires_grad(true));
  }
  const Substitution substitution(workload.model(), tracked);
  const auto loss =
      workload.loss({wrap(sample).unsqueeze(0)}, wrap(label).unsqueeze(0), at::Reduction::Sum);
  Tensors grads = torch::autograd::grad({loss}, tracked);
  for (auto& grad : grads) {
    if (const auto* wrapper = functorch::maybeGetTensorWrapper(grad)) {
      grad = at::Tensor(wrapper->value());
    }
  }
  return grads;
}

}  // namespace

Tensors grads_by_vmap(const Workload& workload) {
  Tensors parameters;
  for (const auto& parameter : workload.parameters()) {
    parameters.push_back(parameter.detach());  // Or plain autograd would record the step as well.
  }
  const at::Tensor& input = workload.model().inputs.front();
  Tensors grads;
  {
    const auto transform = Transform::vmap(input.size(0));
    grads = grad_of_loss(workload, parameters, functorch::addBatchDim(input, 0, transform.level()),
                         functorch::addBatchDim(workload.labels(), 0, transform.level()));
  }
  for (auto& grad : grads) {
    const auto* batched = functorch::maybeGetBatchedImpl(grad);
    TORCH_CHECK(batched != nullptr, "a gradient does not depend on the sample");
    grad = batched->value().movedim(batched->bdim(), 0);
  }
  return grads;
}

}  // namespace layers
