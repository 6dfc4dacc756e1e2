#include "map/sample_axis.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/DynamicLayer.h>
#include <c10/util/ScopeExit.h>
#include <dpnn/custom_layer.h>

#include <utility>

namespace dpnn::map {

namespace functorch = at::functorch;

bool is_mapped(const Tensor& tensor) { return functorch::isBatchedTensor(tensor); }

Tensor storing(const Tensor& tensor) {
  return is_mapped(tensor) ? functorch::unsafeGetBatchedImpl(tensor)->value() : tensor;
}

bool is_trainable(const Tensor& tensor) {
  return tensor.defined() && tensor.requires_grad() && at::GradMode::is_enabled() &&
         !is_mapped(tensor) && tensor.is_leaf();
}

SampleAxis::SampleAxis(std::int64_t samples)
    : samples_(samples),
      level_(functorch::initAndPushDynamicLayer(functorch::TransformType::Vmap, samples,
                                                functorch::RandomnessType::Different)) {}

SampleAxis::~SampleAxis() { functorch::popDynamicLayerAndDeleteMetadata(); }

Tensor SampleAxis::hide(const Tensor& all, std::int64_t axis) const {
  TORCH_INTERNAL_ASSERT(all.size(axis) == samples_);
  return functorch::makeBatched(all, axis, level_);
}

Tensor SampleAxis::reveal(const Tensor& one, std::int64_t axis) const {
  Tensor all;
  std::int64_t found = 0;
  if (const auto* const mapped = functorch::maybeGetBatchedImpl(one)) {
    all = mapped->value();
    found = mapped->bdim();
  } else {
    all = is_trainable(one) ? per_sample(one, samples_) : detail::expand_to_batch(one, samples_);
  }
  return found == axis ? all : all.movedim(found, axis);
}

Tensor SampleAxis::join(const Tensor& one, std::int64_t axis) const {
  return reveal(one, axis).flatten(axis, axis + 1);
}

Tensor SampleAxis::split(const Tensor& joined, std::int64_t axis) const {
  return hide(joined.unflatten(axis, {samples_, joined.size(axis) / samples_}), axis);
}

bool SampleAxis::outside(c10::function_ref<bool()> work) {
  functorch::DynamicLayer layer = functorch::popDynamicLayer();
  const auto resume = c10::make_scope_exit([&] { functorch::pushDynamicLayer(std::move(layer)); });
  return work();
}

}  // namespace dpnn::map
