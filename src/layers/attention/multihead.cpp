#include <dpnn/attention.h>
#include <dpnn/custom_layer.h>

#include <array>
#include <vector>

#include "layers/attention/attend.h"
#include "layers/attention/project.h"

namespace dpnn {
namespace {

using attention::Weights;

constexpr const char* kLayer = "dpnn::MultiheadAttention: ";

void check_inputs(const MultiheadAttentionOptions& options, bool batch_first,
                  const at::Tensor& query, const at::Tensor& key, const at::Tensor& value) {
  const char* axes = batch_first ? "[batch, length, " : "[length, batch, ";
  for (const auto& [name, tensor, features] :
       {std::tuple{"query", &query, options.embed_dim()}, std::tuple{"key", &key, options.kdim()},
        std::tuple{"value", &value, options.vdim()}}) {
    TORCH_CHECK(tensor->dim() == 3 && tensor->size(2) == features, kLayer, "expected a ", name,
                " of ", axes, features, "], but got ", tensor->sizes());
  }
  const int batch_axis = batch_first ? 0 : 1;
  TORCH_CHECK(query.size(batch_axis) == key.size(batch_axis) &&
                  key.sizes().slice(0, 2) == value.sizes().slice(0, 2),
              kLayer,
              "query, key and value must have one batch size, and the last two one length. ",
              "They are ", axes, "features], and got ", query.sizes(), ", ", key.sizes(), " and ",
              value.sizes());
}

at::Tensor additive(const char* name, const at::Tensor& mask, at::ScalarType type) {
  TORCH_CHECK(mask.scalar_type() == at::kBool || mask.is_floating_point(), kLayer, name,
              " must be bool or floating point, but is ", mask.scalar_type());
  return attention::additive(mask, type);
}

/// The masks' sum as [batch, heads, target, source], with 1 for an axis that shares it. `query` and
/// `key` are batch-first.
at::Tensor merge_masks(const at::Tensor& padding, const at::Tensor& mask, const at::Tensor& query,
                       const at::Tensor& key, std::int64_t heads) {
  const std::int64_t batch = query.size(0);
  const std::int64_t targets = query.size(1);
  const std::int64_t sources = key.size(1);
  at::Tensor merged;
  if (mask.defined()) {
    const std::array by_head{batch * heads, targets, sources};
    const auto shared = at::IntArrayRef(by_head).slice(1);
    TORCH_CHECK(mask.sizes() == shared || mask.sizes().equals(by_head), kLayer,
                "expected an attn_mask of ", shared, " or ", at::IntArrayRef(by_head), ", but got ",
                mask.sizes());
    merged = additive("attn_mask", mask, query.scalar_type());
    merged = mask.dim() == 2 ? merged.reshape({1, 1, targets, sources})
                             : merged.reshape({batch, heads, targets, sources});
  }
  if (padding.defined()) {
    TORCH_CHECK(padding.sizes().equals({batch, sources}), kLayer,
                "expected a key_padding_mask of [", batch, ", ", sources, "], but got ",
                padding.sizes());
    const auto added =
        additive("key_padding_mask", padding, query.scalar_type()).reshape({batch, 1, 1, sources});
    merged = merged.defined() ? merged + added : added;
  }
  return merged;
}

/// Appends a position to each sample of [batch, length, features].
at::Tensor append(const at::Tensor& sequence, const at::Tensor& position) {
  return at::cat(
      {sequence,
       position.to(sequence.scalar_type()).expand({sequence.size(0), 1, sequence.size(2)})},
      1);
}

}  // namespace

MultiheadAttentionImpl::MultiheadAttentionImpl(const MultiheadAttentionOptions& attention_options,
                                               bool batch_first)
    : Layer(attention_options), batch_first_(batch_first) {}

std::tuple<at::Tensor, at::Tensor> MultiheadAttentionImpl::forward(
    const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
    const at::Tensor& key_padding_mask, bool need_weights, const at::Tensor& attn_mask,
    bool average_attn_weights) {
  check_inputs(options, batch_first_, query, key, value);
  const auto swap_axes = [&](const at::Tensor& tensor) {
    return batch_first_ ? tensor : tensor.transpose(0, 1);
  };
  const auto projected = attention::project(
      {swap_axes(query), swap_axes(key), swap_axes(value)},
      {.weights = _qkv_same_embed_dim ? std::vector{in_proj_weight}
                                      : std::vector{q_proj_weight, k_proj_weight, v_proj_weight},
       .bias = in_proj_bias,
       .per_sample = wants_grad_samples(in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight,
                                        in_proj_bias)});
  const at::Tensor& queries = projected[0];
  at::Tensor keys = projected[1];
  at::Tensor values = projected[2];
  const std::int64_t heads = options.num_heads();
  for (const auto& tensor : projected) {
    TORCH_CHECK(tensor.size(2) == options.embed_dim() && heads > 0 && tensor.size(2) % heads == 0,
                kLayer, "the weights give ", tensor.size(2), " features, but the options are ",
                options.embed_dim(), " features in ", heads, " heads");
  }
  auto mask = merge_masks(key_padding_mask, attn_mask, queries, keys, heads);

  const auto add_source = [&](const at::Tensor& new_key, const at::Tensor& new_value) {
    keys = append(keys, new_key);
    values = append(values, new_value);
    if (mask.defined()) {
      mask = at::constant_pad_nd(mask, {0, 1});
    }
  };
  const auto for_samples = [&](const at::Tensor& bias) {
    return wants_grad_samples(bias) ? per_sample(bias, queries.size(0)).squeeze(1) : bias;
  };
  if (bias_k.defined() || bias_v.defined()) {
    add_source(for_samples(bias_k), for_samples(bias_v));
  }
  if (options.add_zero_attn()) {
    const auto zero = keys.new_zeros({1});
    add_source(zero, zero);
  }

  const Weights returned = average_attn_weights ? Weights::kAveraged : Weights::kByHead;
  const auto [attended, weights] =
      attention::attend(queries, keys, values, mask,
                        {.heads = heads,
                         .dropout = is_training() ? options.dropout() : 0,
                         .weights = need_weights ? returned : Weights::kNone,
                         .allow_kernel = grad_sample_enabled && at::GradMode::is_enabled() &&
                                         !detail::in_private_call()});
  const auto output = attention::project(
      attended, {.weights = {out_proj->weight},
                 .bias = out_proj->bias,
                 .time_major = !batch_first_,
                 .per_sample = wants_grad_samples(out_proj->weight, out_proj->bias)});
  return {swap_axes(output[0]).contiguous(), weights};
}

void MultiheadAttentionImpl::zero_grad(bool set_to_none) {
  Layer::zero_grad(set_to_none);
  detail::release_grad_sample(out_proj->weight);
  detail::release_grad_sample(out_proj->bias);
}

}  // namespace dpnn
