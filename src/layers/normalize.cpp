#include "layers/normalize.h"

#include <ATen/ops/group_norm.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/native_layer_norm.h>
#include <ATen/ops/native_layer_norm_backward.h>
#include <c10/util/accumulate.h>
#include <torch/csrc/autograd/custom_function.h>

#include <optional>
#include <utility>

#include "gradients/store.h"
#include "kernels/apply.h"
#include "kernels/floats.h"
#include "layers/saved_state.h"
#include "layers/tensors.h"

namespace dpnn::norm {
namespace {

using cpu::empty_floats;
using cpu::kernels_apply;
using cpu::Work;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Call {
  Plan plan;
  /// These only name the stores, so an in-place update of their values is no error.
  at::Tensor weight;
  at::Tensor bias;
};

/// What forward saved. `statistics`, [2, ...] means and rstds, exists if it ran a kernel.
struct Saved {
  at::Tensor input;
  at::Tensor weight;
  at::Tensor statistics;
};

struct Wanted {
  bool input;
  bool weight;
  bool bias;
};

struct Gradients {
  at::Tensor input;
  at::Tensor weight_rows;
  at::Tensor bias_rows;
};

at::DimVector row_sizes(const Call& call) {
  const auto sizes = (call.weight.defined() ? call.weight : call.bias).sizes();
  at::DimVector rows{call.plan.shape.batch};
  rows.append(sizes.begin(), sizes.end());
  return rows;
}

/// Returns the output and the statistics.
std::pair<at::Tensor, at::Tensor> fused_forward(const Call& call, const at::Tensor& input) {
  const auto& [shape, eps, format] = call.plan;
  const bool channels_first = format == at::MemoryFormat::Contiguous;
  const std::int64_t count = channels_first ? shape.group_count() : shape.batch * shape.channels();
  const auto x = input.contiguous(format);
  const auto weight = call.weight.contiguous();
  const auto bias = call.bias.contiguous();
  auto output = empty_floats(input.sizes(), format);
  auto statistics = empty_floats({2, count});
  (channels_first ? forward_channels_first : forward_channels_last)(
      shape, {.input = x.const_data_ptr<float>(),
              .weight = weight.const_data_ptr<float>(),
              .bias = bias.const_data_ptr<float>(),
              .eps = eps,
              .output = output.data_ptr<float>(),
              .mean = statistics.data_ptr<float>(),
              .rstd = statistics.data_ptr<float>() + count});
  return {std::move(output), std::move(statistics)};
}

Gradients fused_backward(const Call& call, const Saved& saved, const at::Tensor& grad_output,
                         const Wanted& wanted) {
  TORCH_CHECK(saved.input.sizes() == grad_output.sizes() &&
                  call.weight.numel() == call.plan.shape.channels(),
              "dpnn: a normalisation's input or weight changed shape before backward()");
  const auto format = call.plan.format;
  const auto grad = grad_output.contiguous(format);
  const auto x = saved.input.contiguous(format);
  const auto weight = wanted.input ? saved.weight.contiguous() : call.weight.contiguous();
  const float* mean = saved.statistics.const_data_ptr<float>();
  const auto sizes = row_sizes(call);
  Gradients result{.input = wanted.input ? empty_floats(x.sizes(), format) : at::Tensor(),
                   .weight_rows = empty_floats(sizes),
                   .bias_rows = empty_floats(sizes)};
  (format == at::MemoryFormat::Contiguous ? backward_channels_first : backward_channels_last)(
      call.plan.shape, {.grad = grad.const_data_ptr<float>(),
                        .input = x.const_data_ptr<float>(),
                        .weight = weight.const_data_ptr<float>(),
                        .mean = mean,
                        .rstd = mean + saved.statistics.size(1),
                        .weight_rows = result.weight_rows.data_ptr<float>(),
                        .bias_rows = result.bias_rows.data_ptr<float>(),
                        .input_grad = wanted.input ? result.input.data_ptr<float>() : nullptr});
  return result;
}

/// Treats every layer as a layer norm of its groups. All its operators are differentiable.
Gradients general_backward(const Call& call, const Saved& saved, const at::Tensor& grad_output,
                           const Wanted& wanted) {
  const Shape& shape = call.plan.shape;
  const auto& parameter = call.weight.defined() ? call.weight : call.bias;
  const auto grad = detail::with_dtype_of(parameter, grad_output)
                        .reshape({shape.batch, shape.positions, shape.channels(), shape.spatial});
  const auto by_sample = [&](const at::Tensor& terms) {
    return terms.sum(at::IntArrayRef{1, 3}).reshape(row_sizes(call));
  };
  Gradients result;
  if (wanted.bias) {
    result.bias_rows = by_sample(grad);
  }
  if (!wanted.weight && !wanted.input) {
    return result;
  }
  const auto x = detail::with_dtype_of(parameter, saved.input)
                     .reshape({shape.group_count(), shape.group_size()});
  const auto [normal, mean, rstd] =
      at::native_layer_norm(x, shape.group_size(), {}, {}, call.plan.eps);
  if (wanted.weight) {
    result.weight_rows = by_sample(grad.mul(normal.reshape(grad.sizes())));
  }
  if (wanted.input) {
    const auto scaled =
        saved.weight.defined() ? grad.mul(saved.weight.reshape({shape.channels(), 1})) : grad;
    const auto grads = at::native_layer_norm_backward(scaled.reshape(x.sizes()).contiguous(), x,
                                                      shape.group_size(), mean.detach(),
                                                      rstd.detach(), {}, {}, {true, false, false});
    result.input = std::get<0>(grads).reshape(saved.input.sizes());
  }
  return result;
}

/// detail::keep_and_sum(), but quicker for a small layer.
at::Tensor keep_and_sum(const at::Tensor& parameter, const at::Tensor& rows) {
  if (rows.requires_grad() || !kernels_apply(Work::kLoops, rows) || !rows.is_contiguous() ||
      rows.numel() > kElementsPerThread || detail::collector_of(parameter) != nullptr) {
    return detail::keep_and_sum(parameter, rows);
  }
  detail::keep_grad_sample(parameter, rows);
  // Setting up LibTorch's reduction takes longer than adding so few rows.
  auto total = empty_floats(rows.sizes().slice(1));
  sum_rows(rows.const_data_ptr<float>(), rows.size(0), total.numel(), total.data_ptr<float>());
  return total;
}

struct NormFunction : torch::autograd::Function<NormFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const std::optional<at::Tensor>& weight,
                            const std::optional<at::Tensor>& bias, const Plan& plan,
                            c10::function_ref<at::Tensor()> twin) {
    Call call{plan, weight.value_or(at::Tensor()), bias.value_or(at::Tensor())};
    at::Tensor output;
    at::Tensor statistics;
    if (kernels_apply(Work::kLoops, {input, call.weight, call.bias}) && input.numel() > 0) {
      std::tie(output, statistics) = fused_forward(call, input);
    } else {
      // Autograd forbids in-place operators on a view that a custom function returns.
      const at::AutoDispatchBelowADInplaceOrView untracked_views;
      output = twin();
    }
    const bool needs_input = input.requires_grad() || (weight && weight->requires_grad());
    context->save_for_backward({needs_input ? input : at::Tensor(),
                                input.requires_grad() ? call.weight : at::Tensor(),
                                needs_input ? statistics : at::Tensor()});
    detail::save_state(context, std::move(call));
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const auto& call = detail::saved_state<Call>(context);
    const auto variables = context->get_saved_variables();
    const Saved saved{variables[0], variables[1], variables[2]};
    // An absent weight has no edge.
    const bool has_weight = call.weight.defined();
    const Wanted wanted{
        .input = context->needs_input_grad(0),
        .weight = has_weight && context->needs_input_grad(1),
        .bias = call.bias.defined() && context->needs_input_grad(has_weight ? 2 : 1)};

    const auto& grad = grad_outputs[0];
    const bool fused = saved.statistics.defined() && kernels_apply(Work::kLoops, grad) &&
                       !at::GradMode::is_enabled();
    const auto result = (fused ? fused_backward : general_backward)(call, saved, grad, wanted);
    return {result.input,
            wanted.weight ? keep_and_sum(call.weight, result.weight_rows) : at::Tensor(),
            wanted.bias ? keep_and_sum(call.bias, result.bias_rows) : at::Tensor(), at::Tensor(),
            at::Tensor()};
  }
};

}  // namespace

at::Tensor normalize(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                     const Plan& plan, c10::function_ref<at::Tensor()> twin) {
  return NormFunction::apply(input, detail::if_defined(weight), detail::if_defined(bias), plan,
                             twin);
}

void check_parameters(const char* layer, const at::Tensor& input, at::IntArrayRef expected,
                      const at::Tensor& weight, const at::Tensor& bias) {
  for (const auto* parameter : {&weight, &bias}) {
    TORCH_CHECK(!parameter->defined() || parameter->sizes() == expected, layer,
                ": an input of shape ", input.sizes(), " needs parameters of shape ", expected,
                ", but the layer's are ", parameter->sizes());
  }
}

at::Tensor over_last_axes(const at::Tensor& input, at::IntArrayRef normalized,
                          const at::Tensor& weight, const at::Tensor& bias, double eps) {
  const auto sizes = input.sizes();
  TORCH_CHECK(!normalized.empty() && sizes.size() >= normalized.size() &&
                  sizes.slice(sizes.size() - normalized.size()) == normalized,
              "dpnn::LayerNorm: expected an input that ends in normalized_shape, ", normalized,
              ", but got ", sizes);
  check_parameters("dpnn::LayerNorm", input, normalized, weight, bias);
  Shape shape{.group_channels = c10::multiply_integers(normalized)};
  if (const auto leading = sizes.slice(0, sizes.size() - normalized.size()); !leading.empty()) {
    shape.batch = leading.front();
    shape.positions = c10::multiply_integers(leading.slice(1));
  }
  return normalize(input, weight, bias, {.shape = shape, .eps = eps},
                   [&] { return at::layer_norm(input, normalized, weight, bias, eps); });
}

at::Tensor over_groups(const at::Tensor& input, std::int64_t groups, const at::Tensor& weight,
                       const at::Tensor& bias, double eps) {
  TORCH_CHECK(input.dim() >= 2 && groups > 0 && input.size(1) % groups == 0,
              "dpnn::GroupNorm: expected an input of [batch, channels, ...] whose channels divide "
              "into ",
              groups, " groups, but got ", input.sizes());
  check_parameters("dpnn::GroupNorm", input, input.size(1), weight, bias);
  const Shape shape{.batch = input.size(0),
                    .groups = groups,
                    .group_channels = input.size(1) / groups,
                    .spatial = c10::multiply_integers(input.sizes().slice(2))};
  return normalize(input, weight, bias,
                   {.shape = shape, .eps = eps, .format = input.suggest_memory_format()},
                   [&] { return at::group_norm(input, groups, weight, bias, eps); });
}

}  // namespace dpnn::norm
