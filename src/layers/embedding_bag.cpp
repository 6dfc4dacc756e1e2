#include <dpnn/embedding.h>
#include <torch/csrc/autograd/custom_function.h>

#include <optional>
#include <variant>

#include "gradients/private_call.h"
#include "layers/saved_state.h"
#include "layers/table.h"
#include "layers/tensors.h"

namespace dpnn {
namespace {

using detail::BagMode;
using detail::Bags;
using enum detail::BagMode;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

BagMode mode_of(const EmbeddingBagOptions& options) {
  if (std::holds_alternative<torch::enumtype::kSum>(options.mode())) {
    return kSum;
  }
  return std::holds_alternative<torch::enumtype::kMean>(options.mode()) ? kMean : kMax;
}

Bags flatten_bags(const at::Tensor& input, const at::Tensor& offsets, const at::Tensor& weights,
                  bool include_last_offset) {
  TORCH_CHECK(!weights.defined() || weights.sizes() == input.sizes(),
              "dpnn::EmbeddingBag: per_sample_weights is ", weights.sizes(), ", but the input is ",
              input.sizes());
  if (input.dim() == 2 && !offsets.defined()) {
    return {input.flatten(), at::arange(input.size(0), input.options()) * input.size(1),
            weights.defined() ? weights.flatten() : weights};
  }
  TORCH_CHECK(input.dim() == 1 && offsets.defined() && offsets.dim() == 1,
              "dpnn::EmbeddingBag: the input is ", input.sizes(),
              "; expected [batch, ids] with no offsets, or [ids] with 1-D offsets");
  if (!include_last_offset) {
    return {input, offsets, weights};
  }
  TORCH_CHECK(offsets.size(0) > 0, "dpnn::EmbeddingBag: include_last_offset needs an offset");
  const auto end = offsets[-1].item<std::int64_t>();
  return {input.narrow(0, 0, end), offsets.slice(0, 0, -1),
          weights.defined() ? weights.narrow(0, 0, end) : weights};
}

/// The output, and for kMax the id that gave each of its elements.
std::pair<at::Tensor, at::Tensor> reduce_bags(const detail::Table& table, const Bags& bags,
                                              BagMode mode) {
  const auto results = at::embedding_bag(
      table.weight, bags.ids, bags.starts, table.divide_by_repeats, mode, /*sparse=*/false,
      detail::if_defined(bags.weights), /*include_last_offset=*/false,
      table.padding_id == detail::kNoPadding ? std::nullopt : std::optional(table.padding_id));
  return {std::get<0>(results), mode == kMax ? std::get<3>(results) : at::Tensor()};
}

struct BagFunction : torch::autograd::Function<BagFunction> {
  struct State {
    detail::Table table;
    BagMode mode;
  };

  static at::Tensor forward(AutogradContext* context, const at::Tensor& weight,
                            const std::optional<at::Tensor>& id_weights, const Bags& bags,
                            const State& state) {
    const auto [output, winners] = reduce_bags(state.table, bags, state.mode);
    context->save_for_backward({bags.ids, bags.starts, bags.weights, winners,
                                id_weights && id_weights->requires_grad() ? weight : at::Tensor()});
    detail::save_state(context, state);
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    auto [table, mode] = detail::saved_state<State>(context);
    const auto saved = context->get_saved_variables();
    const auto starts = saved[1].to(at::kLong).contiguous();
    const std::int64_t batch = starts.size(0);
    const auto ids = saved[0].slice(0, 0, batch == 0 ? 0 : saved[0].size(0));
    const auto& weights = saved[2];
    const auto real = ids.ne(table.padding_id);

    const auto samples = at::searchsorted(starts, at::arange(ids.size(0), starts.options()),
                                          /*out_int32=*/false, /*right=*/true) -
                         1;
    auto values = grad_outputs[0].index_select(0, samples);
    variable_list grads(4);
    if (weights.defined()) {
      if (context->needs_input_grad(1)) {
        grads[1] = (values * saved[4].index_select(0, ids)).sum(1).masked_fill(~real, 0);
      }
      values = values * weights.unsqueeze(1);
    } else if (mode == kMean) {
      const auto sizes = at::zeros_like(starts).index_add_(0, samples, real.to(at::kLong));
      values = values / sizes.clamp_min(1).index_select(0, samples).unsqueeze(1);
    } else if (mode == kMax) {
      values = values.masked_fill(saved[3].index_select(0, samples).ne(ids.unsqueeze(1)), 0);
      // Every repeat of a winning id has the whole gradient so far, and they must share it.
      table.divide_by_repeats = true;
    }
    grads[0] = detail::table_backward(table, batch, {samples, ids, values});
    return grads;
  }
};

}  // namespace

at::Tensor detail::look_up(const Table& table, const Bags& bags, BagMode mode) {
  if (!table.weight.requires_grad() || !at::GradMode::is_enabled() || in_mapped_call()) {
    return reduce_bags(table, bags, mode).first;
  }
  return BagFunction::apply(table.weight, if_defined(bags.weights), bags,
                            BagFunction::State{table, mode});
}

at::Tensor EmbeddingBagImpl::forward(const at::Tensor& input, const at::Tensor& offsets,
                                     const at::Tensor& per_sample_weights) {
  const BagMode mode = mode_of(options);
  TORCH_CHECK(mode == kSum || !per_sample_weights.defined(),
              "dpnn::EmbeddingBag: per_sample_weights needs the mode kSum");
  TORCH_CHECK(mode != kMax || !(options.scale_grad_by_freq() || options.sparse()),
              "dpnn::EmbeddingBag: the mode kMax takes neither scale_grad_by_freq nor sparse");
  const Bags bags = flatten_bags(input, offsets, per_sample_weights, options.include_last_offset());
  const auto table = detail::describe_table(weight, options, wants_grad_samples(weight));
  detail::limit_norms(weight, options.max_norm(), options.norm_type());
  return detail::look_up(table, bags, mode);
}

EmbeddingBag EmbeddingBag::from_pretrained(const at::Tensor& embeddings,
                                           const EmbeddingBagFromPretrainedOptions& options) {
  auto built = torch::nn::EmbeddingBag::from_pretrained(embeddings, options)->options;
  EmbeddingBag layer(built.include_last_offset(options.include_last_offset()));
  layer->weight.set_requires_grad(!options.freeze());
  return layer;
}

}  // namespace dpnn
