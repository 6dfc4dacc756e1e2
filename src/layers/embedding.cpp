#include <dpnn/embedding.h>
#include <torch/csrc/autograd/custom_function.h>

#include "kernels/table_rows.h"
#include "layers/saved_state.h"
#include "layers/table.h"

namespace dpnn {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct EmbeddingFunction : torch::autograd::Function<EmbeddingFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& weight,
                            const at::Tensor& ids, const detail::Table& table) {
    context->save_for_backward({ids});
    detail::save_state(context, table);
    if (cpu::is_plain(weight, ids) && weight.dim() == 2) {
      return cpu::gather_rows(weight, ids);
    }
    // Autograd forbids in-place operators on a view that a custom function returns.
    const at::AutoDispatchBelowADInplaceOrView untracked_views;
    return at::embedding(weight, ids);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const auto& table = detail::saved_state<detail::Table>(context);
    const auto ids = context->get_saved_variables()[0];
    const std::int64_t batch = ids.dim() == 0 ? 1 : ids.size(0);
    detail::Lookups lookups{.samples = {}, .ids = ids, .values = grad_outputs[0]};
    if (ids.numel() != batch) {
      lookups.samples = at::arange(batch, ids.options().dtype(at::kLong))
                            .unsqueeze(1)
                            .expand({batch, ids.numel() / batch})
                            .flatten();
    }
    return {detail::table_backward(table, batch, lookups), {}, {}};
  }
};

}  // namespace

at::Tensor detail::look_up(const Table& table, const at::Tensor& ids) {
  return EmbeddingFunction::apply(table.weight, ids, table);
}

at::Tensor EmbeddingImpl::forward(const at::Tensor& indices) {
  detail::limit_norms(weight, options.max_norm(), options.norm_type());
  if (!weight.requires_grad() || !at::GradMode::is_enabled()) {
    return at::embedding(weight, indices);
  }
  const auto table = detail::describe_table(weight, options, wants_grad_samples(weight));
  return detail::in_private_call()
             ? at::embedding(weight, indices, table.padding_id, table.divide_by_repeats)
             : detail::look_up(table, indices);
}

Embedding Embedding::from_pretrained(const at::Tensor& embeddings,
                                     const EmbeddingFromPretrainedOptions& options) {
  Embedding layer(torch::nn::Embedding::from_pretrained(embeddings, options)->options);
  layer->weight.set_requires_grad(!options.freeze());
  return layer;
}

}  // namespace dpnn
