#include <dpnn/linear.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/nn/functional/linear.h>

#include <optional>

#include "gradients/store.h"
#include "kernels/apply.h"
#include "kernels/bulk_write.h"
#include "layers/tensors.h"

namespace dpnn {
namespace {

using detail::by_sample;
using detail::with_dtype_of;
using detail::WriteMode;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// From this many positions a sample, summing the per-sample gradients costs less than a second
/// matrix product: the sum reads each element once, where the product does 2 FLOPs a position.
constexpr std::int64_t kPositionsToSumRows = 32;

/// These are bound by memory, so they are written in one pass. Arguments are by_sample().
void write_outer_products(at::Tensor& rows, const at::Tensor& grad, const at::Tensor& input) {
  const bool streamed = cpu::kernels_apply(cpu::Work::kLoops, {rows, grad, input}) &&
                        cpu::stream_outer_products({.left = grad.const_data_ptr<float>(),
                                                    .right = input.const_data_ptr<float>(),
                                                    .products = rows.data_ptr<float>(),
                                                    .batch = rows.size(0),
                                                    .height = rows.size(1),
                                                    .width = rows.size(2)});
  if (!streamed) {
    at::mul_out(rows, grad.transpose(1, 2), input);
  }
}

/// Stores the weight's per-sample gradients and returns their sum. Arguments are by_sample().
at::Tensor weight_backward(const at::Tensor& weight, const at::Tensor& grad,
                           const at::Tensor& input) {
  const std::int64_t positions = grad.size(1);
  const bool sum_rows = positions >= kPositionsToSumRows && !at::GradMode::is_enabled();
  at::Tensor total;
  detail::write_grad_sample(weight, grad.size(0), [&](at::Tensor& rows, WriteMode mode) {
    const auto grad_t = grad.transpose(1, 2);
    if (mode == WriteMode::kAdd) {
      rows.baddbmm_(grad_t, input);
    } else if (positions == 1) {
      write_outer_products(rows, grad.contiguous(), input.contiguous());
    } else {
      at::bmm_out(rows, grad_t, input);
      if (sum_rows) {
        total = rows.sum(0);
      }
    }
  });
  return total.defined() ? total : grad.flatten(0, 1).t().mm(input.flatten(0, 1));
}

/// Stores the bias's per-sample gradients and returns their sum. `grad` is by_sample().
at::Tensor bias_backward(const at::Tensor& bias, const at::Tensor& grad) {
  at::Tensor total;
  const bool sum_rows = !at::GradMode::is_enabled();
  detail::write_grad_sample(bias, grad.size(0), [&](at::Tensor& rows, WriteMode mode) {
    if (mode == WriteMode::kAdd) {
      rows.add_(grad.sum(1));
      return;
    }
    at::sum_out(rows, grad, 1);
    if (sum_rows) {
      total = rows.sum(0);
    }
  });
  return total.defined() ? total : grad.flatten(0, 1).sum(0);
}

struct LinearFunction : torch::autograd::Function<LinearFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const std::optional<at::Tensor>& bias) {
    context->save_for_backward({weight.requires_grad() ? input : at::Tensor(),
                                input.requires_grad() ? weight : at::Tensor()});
    // These only name the stores, so an in-place update of their values is no error.
    context->saved_data["weight"] = weight;
    context->saved_data["bias"] = bias;
    const auto weight_values = detail::values_of(weight);
    const auto bias_values = detail::values_of(bias.value_or(at::Tensor()));
    // Autograd forbids in-place operators on a view that a custom function returns.
    const at::AutoDispatchBelowADInplaceOrView untracked_views;
    return torch::nn::functional::linear(input, weight_values, bias_values);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const auto saved = context->get_saved_variables();
    const auto& weight = context->saved_data["weight"].toTensor();
    const auto grad = with_dtype_of(weight, grad_outputs[0]);
    const auto sample_grad = by_sample(grad);

    variable_list grads(3);
    if (context->needs_input_grad(0)) {
      grads[0] = grad.matmul(saved[1].conj());
    }
    if (context->needs_input_grad(1)) {
      const auto input = by_sample(with_dtype_of(weight, saved[0]).conj());
      grads[1] = weight_backward(weight, sample_grad, input);
    }
    const auto& bias = context->saved_data["bias"];
    if (bias.isTensor() && context->needs_input_grad(2)) {
      grads[2] = bias_backward(bias.toTensor(), sample_grad);
    }
    return grads;
  }
};

}  // namespace

at::Tensor LinearImpl::forward(const at::Tensor& input) {
  if (!wants_grad_samples(weight, bias)) {
    return TwinImpl::forward(input);
  }
  return LinearFunction::apply(input, weight, detail::if_defined(bias));
}

}  // namespace dpnn
