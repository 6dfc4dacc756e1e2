#pragma once

#include "privacy/collect.h"

namespace dpnn::privacy {

/// Throws if a loss reaches another sample's row in some layer, or moves when other samples are
/// swapped or dropped. It guards against mistakes, and is no proof. `batch` has two samples or
/// more. LibTorch's generators are left as they were.
void check_independence(const Trainable& trainable, const PrivacyEngine::Losses& losses,
                        const Tensors& batch);

}  // namespace dpnn::privacy
