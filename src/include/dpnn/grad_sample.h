#pragma once

#include <ATen/core/Tensor.h>

namespace dpnn {

/// The per-sample gradients of a dpnn layer's parameter, from the latest backward() that reached
/// it: a dense [batch, *parameter.sizes()] tensor whose sum over the batch is what that backward
/// added to .grad. Rows carry the loss's scale, so a mean loss divides them by the batch size.
///
/// Uses within one backward sum. A later backward releases the tensor and makes a new one, so the
/// result is never overwritten.
///
/// Throws c10::Error before the first backward; once .grad has been zeroed, dropped or otherwise
/// changed; and if the parameter was also used outside dpnn or with different batch sizes.
at::Tensor grad_sample(const at::Tensor& parameter);

/// The same gradients for the weight of an Embedding or an EmbeddingBag, as a coalesced COO tensor
/// [batch, num_embeddings, embedding_dim] whose last dimension is dense. It takes memory only for
/// the ids that were looked up. Also throws if the weight is tied to another kind of layer.
at::Tensor sparse_grad_sample(const at::Tensor& parameter);

namespace detail {
void release_grad_sample(const at::Tensor& parameter);
/// Whether a PrivacyEngine is calling the losses. A layer then runs as LibTorch's operators, which
/// the engine must see, and for which it keeps the gradients itself.
bool in_private_call();
}  // namespace detail

}  // namespace dpnn
