#pragma once

// How a layer knows that the privacy engine is running the user's losses on this thread.

#include <c10/core/impl/LocalDispatchKeySet.h>

namespace dpnn::detail {

/// The engine sees each operator through this key. LibTorch leaves it unused, and ranks it above
/// vmap, autocast and autograd, so an operator arrives as the user called it.
inline constexpr c10::DispatchKey kWatchKey = c10::DispatchKey::TESTING_ONLY_GenericMode;

/// Whether that call runs all samples at once, on tensors that have no memory to read.
bool in_mapped_call();

}  // namespace dpnn::detail
