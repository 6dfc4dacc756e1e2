#pragma once

// Operators that dpnn runs for all samples itself, so that their parameters get book-keeping in
// place of dense rows. A rule is called outside the map. It answers the call, or gives false and
// leaves the call to vmap, as it must for any sizes that it has not checked: an operator that is
// given too few axes would work along the samples.

#include <optional>

#include "map/intercept.h"
#include "map/sample_axis.h"

namespace dpnn::map {

using Rule = bool(const Call&, const SampleAxis&);

Rule linear_rule;  ///< linear, addmm, mm and matmul
Rule convolution_rule;
Rule embedding_rule;
Rule embedding_bag_rule;
Rule layer_norm_rule;
Rule rms_norm_rule;
Rule group_norm_rule;
Rule instance_norm_rule;
Rule attention_rule;
Rule class_loss_rule;  ///< cross_entropy_loss and nll_loss, with no reduction
/// item, is_nonzero and equal, where all samples have the same answer, as in an assertion.
Rule value_rule;
/// equal, where no value decides it: torch::nn::MultiheadAttention asks so whether its inputs are
/// one.
Rule identity_rule;
/// new_ones and the like. Without an axis of size 1 the result has no batch, and is made a shared
/// tensor, which the model can cache.
Rule constant_rule;

/// The shared tensor that this stands for: itself, or the parameter of which it is a whole view,
/// as after a cast to the type that it has. An undefined one stands for itself.
std::optional<Tensor> as_shared(const Tensor& tensor);

/// The parameter that a mapped tensor is a view of, or an undefined one.
Tensor viewed_parameter(const Tensor& tensor);

}  // namespace dpnn::map
