#pragma once

// Watches the operators of a forward pass. Autograd's graph would not show a change that comes
// before the first layer, or that of BatchNorm from eval mode to training.

#include <cstddef>
#include <vector>

#include "privacy/collect.h"

namespace dpnn::privacy {

struct Forward {
  at::Tensor losses;
  /// A hash of each operator with its flags and axes, and the one before it. Sizes are left out, so
  /// another batch, or a loop of another length, gives no new ones.
  std::vector<std::size_t> links{};
  std::size_t shapes = 0;  ///< A hash of all the tensors' sizes.
  bool sorts = false;      ///< A sample's place may then depend on the others.
  bool is_coarse = false;  ///< Some values have under 24 bits, or may be multiplied as TF32.
};

/// call_losses(), which also throws if an operator writes statistics of the batch into the model.
/// Those are put back first.
Forward watch_forward(const PrivacyEngine::Losses& losses, const Tensors& batch);

}  // namespace dpnn::privacy
