#include <dpnn/conv.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

#include "gradients/factors.h"
#include "kernels/apply.h"
#include "layers/conv/convolve.h"
#include "layers/conv/direct.h"
#include "layers/conv/general.h"
#include "layers/conv/transform.h"
#include "layers/tensors.h"

namespace dpnn {
namespace {

using conv::Settings;
using detail::with_dtype_of;
using detail::WriteMode;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Each kernel asks about its own tensors.
bool may_multiply() { return cpu::kernels_apply(cpu::Work::kProducts, /*floats=*/{}); }

at::Tensor fastest_output(const Settings& settings, const at::Tensor& input,
                          const at::Tensor& weight, const at::Tensor& bias) {
  const auto output =
      may_multiply() ? conv::transform::output(settings, input, weight, bias) : at::Tensor();
  return output.defined() ? output : conv::general::output(settings, input, weight, bias);
}

at::Tensor fastest_input_grad(const Settings& settings, const at::Tensor& grad,
                              const at::Tensor& input, const at::Tensor& weight) {
  const auto result = !at::GradMode::is_enabled() && may_multiply()
                          ? conv::transform::input_grad(settings, grad, input, weight)
                          : at::Tensor();
  return result.defined() ? result : conv::general::input_grad(settings, grad, input, weight);
}

void fastest_weight_rows(const Settings& settings, const at::Tensor& grad, const at::Tensor& input,
                         const at::Tensor& rows) {
  const bool done = may_multiply() && (conv::transform::weight_rows(settings, grad, input, rows) ||
                                       (conv::direct::pays(settings, rows) &&
                                        conv::direct::weight_rows(settings, grad, input, rows)));
  if (!done) {
    conv::general::weight_rows(settings, grad, input, rows);
  }
}

/// Stores the weight's per-sample gradients and returns their sum.
at::Tensor weight_backward(const Settings& settings, const at::Tensor& grad,
                           const at::Tensor& input, const at::Tensor& weight) {
  detail::Factors* const factors = detail::collector_of(weight);
  if (factors != nullptr && settings.groups == 1 && grad.numel() > 0 &&
      detail::factors_pay(grad[0][0].numel(), weight.size(0), weight.numel() / weight.size(0),
                          (grad.numel() + input.numel()) / grad.size(0))) {
    factors->add(conv::general::patch_factors(settings, grad, input, weight));
    return {};
  }
  const bool sum_rows = factors == nullptr && !at::GradMode::is_enabled();
  at::Tensor total;
  const auto write = [&](at::Tensor& rows, WriteMode mode) {
    const auto own_rows = mode == WriteMode::kAdd ? at::empty_like(rows) : rows;
    fastest_weight_rows(settings, grad, input, own_rows);
    if (mode == WriteMode::kAdd) {
      rows.add_(own_rows);
    }
    if (sum_rows) {
      total = own_rows.sum(0);
    }
  };
  if (factors != nullptr) {
    factors->write_rows(grad.size(0), write);
    return {};
  }
  detail::write_grad_sample(weight, grad.size(0), write);
  return total.defined() ? total : conv::general::weight_grad(settings, grad, input, weight);
}

struct ConvFunction : torch::autograd::Function<ConvFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                            const Settings& settings) {
    context->save_for_backward(
        {weight.requires_grad() || input.requires_grad() ? input : at::Tensor(),
         input.requires_grad() ? weight : at::Tensor()});
    auto& data = context->saved_data;
    data["weight"] = weight;
    data["bias"] = bias;
    data["stride"] = settings.stride;
    data["padding"] = settings.padding;
    data["dilation"] = settings.dilation;
    data["groups"] = settings.groups;
    const auto weight_values = detail::values_of(weight);
    const auto bias_values = detail::values_of(bias.value_or(at::Tensor()));
    // Autograd forbids in-place operators on a view that a custom function returns.
    const at::AutoDispatchBelowADInplaceOrView untracked_views;
    return fastest_output(settings, input, weight_values, bias_values);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const auto saved = context->get_saved_variables();
    auto& data = context->saved_data;
    const Settings settings{data["stride"].toIntVector(), data["padding"].toIntVector(),
                            data["dilation"].toIntVector(), data["groups"].toInt()};
    const at::Tensor weight = data["weight"].toTensor();
    const auto grad = with_dtype_of(weight, grad_outputs[0]);
    const auto input = saved[0].defined() ? with_dtype_of(weight, saved[0]) : at::Tensor();

    variable_list grads(4);
    if (context->needs_input_grad(1)) {
      grads[1] = weight_backward(settings, grad, input, weight);
    }
    if (data["bias"].isTensor() && context->needs_input_grad(2)) {
      grads[2] = detail::keep_and_sum(data["bias"].toTensor(), grad.flatten(2).sum(2));
    }
    if (context->needs_input_grad(0)) {
      grads[0] = fastest_input_grad(settings, grad, input, saved[1]);
    }
    return grads;
  }
};

const char* pad_mode_name(const torch::nn::detail::conv_padding_mode_t& mode) {
  if (std::holds_alternative<torch::enumtype::kReflect>(mode)) {
    return "reflect";
  }
  return std::holds_alternative<torch::enumtype::kReplicate>(mode) ? "replicate" : "circular";
}

/// `edge_padding` is the twin's list for at::pad, which it uses in every mode but zeros.
template <std::size_t Axes>
at::Tensor convolve(const torch::nn::detail::ConvNdOptions<Axes>& options,
                    at::IntArrayRef edge_padding, const at::Tensor& input, const at::Tensor& weight,
                    const at::Tensor& bias) {
  const bool batched = input.dim() == Axes + 2;
  TORCH_CHECK(batched || input.dim() == Axes + 1, "dpnn::Conv", Axes, "d: expected a ", Axes + 1,
              "D (unbatched) or ", Axes + 2, "D (batched) input, but got sizes ", input.sizes());
  Settings settings{at::IntArrayRef(options.stride()).vec(), std::vector<std::int64_t>(Axes),
                    at::IntArrayRef(options.dilation()).vec(), options.groups()};
  auto padded = batched ? input : input.unsqueeze(0);
  if (!std::holds_alternative<torch::enumtype::kZeros>(options.padding_mode())) {
    padded = at::pad(padded, edge_padding, pad_mode_name(options.padding_mode()));
  } else if (const auto* sizes = std::get_if<torch::ExpandingArray<Axes>>(&options.padding())) {
    settings.padding = at::IntArrayRef(*sizes).vec();
  } else if (std::holds_alternative<torch::enumtype::kSame>(options.padding())) {
    padded = conv::pad_to_same(padded, weight, settings);
  }
  const auto output = conv::convolve(padded, weight, bias, settings);
  return batched ? output : output.squeeze(0);
}

}  // namespace

at::Tensor conv::convolve(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                          const Settings& settings) {
  return ConvFunction::apply(input, weight, detail::if_defined(bias), settings);
}

at::Tensor conv::pad_to_same(const at::Tensor& input, const at::Tensor& weight,
                             Settings& settings) {
  std::vector<std::int64_t> left_over;
  for (auto axis = std::ssize(settings.stride) - 1; axis >= 0; --axis) {
    TORCH_CHECK(settings.stride[axis] == 1,
                "padding='same' is not supported for strided convolutions");
    const std::int64_t total = settings.dilation[axis] * (weight.size(axis + 2) - 1);
    settings.padding[axis] = total / 2;
    left_over.insert(left_over.end(), {0, total % 2});
  }
  return std::ranges::max(left_over) > 0 ? at::constant_pad_nd(input, left_over) : input;
}

at::Tensor Conv1dImpl::forward(const at::Tensor& input) {
  return wants_grad_samples(weight, bias)
             ? convolve(options, _reversed_padding_repeated_twice, input, weight, bias)
             : TwinImpl::forward(input);
}

at::Tensor Conv2dImpl::forward(const at::Tensor& input) {
  return wants_grad_samples(weight, bias)
             ? convolve(options, _reversed_padding_repeated_twice, input, weight, bias)
             : TwinImpl::forward(input);
}

at::Tensor Conv3dImpl::forward(const at::Tensor& input) {
  return wants_grad_samples(weight, bias)
             ? convolve(options, _reversed_padding_repeated_twice, input, weight, bias)
             : TwinImpl::forward(input);
}

}  // namespace dpnn
