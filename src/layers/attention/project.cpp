#include "layers/attention/project.h"

#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linear.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <optional>

#include "gradients/store.h"
#include "kernels/apply.h"
#include "kernels/floats.h"
#include "kernels/parallel.h"
#include "kernels/product.h"
#include "layers/tensors.h"

namespace dpnn::attention {
namespace {

using cpu::kernels_apply;
using cpu::Work;
using detail::with_dtype_of;
using detail::WriteMode;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// The most rows or columns of a right operand that stays in a core's second-level cache.
constexpr std::int64_t kCachedSide = 256;
/// From this length, a sample fills the product's tiles, and summing per-sample gradients costs
/// less than a second product.
constexpr std::int64_t kLongSample = 16;

/// Whether a product for each sample beats BLAS. Each thread takes whole samples.
bool suits_kernel(const at::Tensor& input, const at::Tensor& factor, std::int64_t outputs) {
  return !at::GradMode::is_enabled() && kernels_apply(Work::kProducts, {input, factor}) &&
         input.numel() > 0 && outputs > 0 && input.size(0) >= at::get_num_threads() &&
         input.size(1) >= kLongSample && std::max(input.size(2), outputs) <= kCachedSide;
}

/// Some of the rows of one sample of a [batch, length, features] tensor.
cpu::Matrix rows_of(const at::Tensor& tensor, std::int64_t sample, std::int64_t first,
                    std::int64_t count) {
  return {tensor.const_data_ptr<float>() + sample * tensor.stride(0) + first * tensor.stride(1),
          count, tensor.size(2), tensor.stride(1), tensor.stride(2)};
}

std::int64_t sample_grain(const at::Tensor& input, std::int64_t outputs) {
  return cpu::product_grain(input.size(1) * input.size(2) * outputs);
}

at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                  bool time_major) {
  // Folding the batch into the length needs no copy in the order that the memory has.
  if (time_major || (!input.is_contiguous() && input.transpose(0, 1).is_contiguous())) {
    return at::linear(input.transpose(0, 1), weight, bias).transpose(0, 1);
  }
  return at::linear(input, weight, bias);
}

/// Writes grad^T input for each sample to `rows`, [batch, outputs, inputs].
void write_products(const at::Tensor& rows, WriteMode mode, const at::Tensor& grad,
                    const at::Tensor& input) {
  const bool add = mode == WriteMode::kAdd;
  if (!suits_kernel(input, grad, grad.size(2))) {
    // With a beta of 0, what the rows held is not read.
    rows.baddbmm_(grad.transpose(1, 2), input, /*beta=*/add ? 1 : 0);
    return;
  }
  TORCH_CHECK(rows.size(1) == grad.size(2) && rows.size(2) == input.size(2),
              "dpnn::MultiheadAttention: a weight changed shape before backward()");
  const std::int64_t length = input.size(1);
  const std::int64_t grain = sample_grain(input, grad.size(2));
  cpu::parallel_for(input.size(0), grain, [&](std::int64_t begin, std::int64_t end) {
    const auto buffer = cpu::empty_floats({cpu::PackedMatrix::size(kCachedSide, input.size(2))});
    for (std::int64_t sample = begin; sample < end; ++sample) {
      float* row = rows.data_ptr<float>() + sample * rows.stride(0);
      for (std::int64_t first = 0; first < length; first += kCachedSide) {
        const std::int64_t count = std::min(kCachedSide, length - first);
        cpu::multiply(rows_of(grad, sample, first, count).t(),
                      cpu::pack(rows_of(input, sample, first, count), buffer.data_ptr<float>()),
                      cpu::output_to(row, rows.stride(1), add || first > 0));
      }
    }
  });
}

/// Stores the per-sample gradients of a weight that is stacked for `inputs`, and returns their sum.
at::Tensor weight_backward(const at::Tensor& weight, at::TensorList grads, at::TensorList saved) {
  variable_list inputs;
  for (const auto& input : saved) {
    inputs.push_back(with_dtype_of(weight, input));
  }
  const std::int64_t outputs = grads[0].size(2);
  const bool sum_rows = !at::GradMode::is_enabled() && grads[0].size(1) >= kLongSample;
  at::Tensor total;
  detail::write_grad_sample(weight, grads[0].size(0), [&](at::Tensor& rows, WriteMode mode) {
    for (std::size_t part = 0; part < inputs.size(); ++part) {
      const auto first = static_cast<std::int64_t>(part) * outputs;
      write_products(rows.narrow(1, first, outputs), mode, grads[part], inputs[part]);
    }
    if (sum_rows && mode == WriteMode::kOverwrite) {
      total = rows.sum(0);
    }
  });
  if (total.defined()) {
    return total;
  }
  variable_list totals;
  for (std::size_t part = 0; part < inputs.size(); ++part) {
    totals.push_back(grads[part].flatten(0, 1).t().mm(inputs[part].flatten(0, 1)));
  }
  return at::cat(totals);
}

at::Tensor bias_backward(const at::Tensor& bias, at::TensorList grads) {
  variable_list parts;
  for (const auto& grad : grads) {
    parts.push_back(grad.sum(1));
  }
  return detail::keep_and_sum(bias, at::cat(parts, 1));
}

/// What one of `parts` inputs takes of a list of tensors, or of one that stacks them.
at::Tensor part_of(at::TensorList tensors, std::size_t part, std::size_t parts) {
  if (tensors.size() == parts) {
    return tensors[part];
  }
  return tensors[0].defined() ? tensors[0].chunk(static_cast<std::int64_t>(parts)).at(part)
                              : at::Tensor();
}

template <class Linear>
variable_list project_each(at::TensorList inputs, at::TensorList weights, const at::Tensor& bias,
                           bool time_major, Linear apply) {
  variable_list outputs;
  for (std::size_t part = 0; part < inputs.size(); ++part) {
    outputs.push_back(apply(inputs[part], part_of(weights, part, inputs.size()),
                            part_of(bias, part, inputs.size()), time_major));
  }
  return outputs;
}

struct ProjectFunction : torch::autograd::Function<ProjectFunction> {
  static variable_list forward(AutogradContext* context, at::TensorList inputs,
                               at::TensorList weights, const std::optional<at::Tensor>& bias,
                               bool time_major) {
    // All the inputs and then all the weights, each only if the other needs it.
    variable_list saved(inputs.size() + weights.size());
    for (std::size_t part = 0; part < inputs.size(); ++part) {
      const std::size_t weight = part % weights.size();
      if (weights[weight].requires_grad()) {
        saved[part] = inputs[part];
      }
      if (inputs[part].requires_grad()) {
        saved[inputs.size() + weight] = weights[weight];
      }
    }
    context->save_for_backward(saved);
    // These only name the stores, so an in-place update of their values is no error.
    context->saved_data["weights"] = weights;
    context->saved_data["bias"] = bias;
    variable_list weight_values;
    for (const at::Tensor& weight : weights) {
      weight_values.push_back(detail::values_of(weight));
    }
    const auto bias_values = detail::values_of(bias.value_or(at::Tensor()));
    // Autograd forbids in-place operators on a view that a custom function returns.
    const at::AutoDispatchBelowADInplaceOrView untracked_views;
    return project_each(inputs, weight_values, bias_values, time_major, fast_linear);
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_grads) {
    const auto weights = context->saved_data["weights"].toTensorVector();
    const auto variables = context->get_saved_variables();
    const at::TensorList saved(variables);
    const std::size_t parts = output_grads.size();
    variable_list grads;
    for (const auto& grad : output_grads) {
      grads.push_back(with_dtype_of(weights[0], grad).contiguous());
    }

    variable_list results(saved.size() + 2);
    for (std::size_t part = 0; part < parts; ++part) {
      if (context->needs_input_grad(part)) {
        const auto weight = part_of(saved.slice(parts), part, parts);
        results[part] = fast_linear(grads[part], weight.t(), {}, /*time_major=*/false);
      }
    }
    const std::size_t stacked = parts / weights.size();
    for (std::size_t index = 0; index < weights.size(); ++index) {
      if (context->needs_input_grad(parts + index)) {
        results[parts + index] =
            weight_backward(weights[index], at::TensorList(grads).slice(index, stacked),
                            saved.slice(index, stacked));
      }
    }
    const auto& bias = context->saved_data["bias"];
    if (bias.isTensor() && context->needs_input_grad(saved.size())) {
      results[saved.size()] = bias_backward(bias.toTensor(), grads);
    }
    return results;
  }
};

}  // namespace

at::Tensor fast_linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias,
                       bool time_major) {
  const std::int64_t outputs = weight.size(0);
  if (!suits_kernel(input, weight, outputs) ||
      (bias.defined() && !(kernels_apply(Work::kProducts, bias) && bias.is_contiguous()))) {
    return linear(input, weight, bias, time_major);
  }
  const std::int64_t batch = input.size(0);
  const std::int64_t length = input.size(1);
  TORCH_CHECK(weight.dim() == 2 && weight.size(1) == input.size(2) &&
                  (!bias.defined() || bias.sizes() == at::IntArrayRef(outputs)),
              "dpnn::MultiheadAttention: a weight of shape ", weight.sizes(),
              " does not fit its bias, or an input of shape ", input.sizes());
  auto output = time_major ? cpu::empty_floats({length, batch, outputs}).transpose(0, 1)
                           : cpu::empty_floats({batch, length, outputs});
  const auto buffer = cpu::empty_floats({cpu::PackedMatrix::size(input.size(2), outputs)});
  const auto packed =
      cpu::pack(rows_of(weight.unsqueeze(0), 0, 0, outputs).t(), buffer.data_ptr<float>());
  const float* start = bias.defined() ? bias.const_data_ptr<float>() : nullptr;
  cpu::parallel_for(batch, sample_grain(input, outputs), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t sample = begin; sample < end; ++sample) {
      cpu::multiply(
          rows_of(input, sample, 0, length), packed,
          {output.data_ptr<float>() + sample * output.stride(0), output.stride(1), start});
    }
  });
  return output;
}

std::vector<at::Tensor> project(at::TensorList inputs, const Projection& projection) {
  const at::TensorList weights(projection.weights);
  if (!projection.per_sample) {
    return project_each(inputs, weights, projection.bias, projection.time_major, linear);
  }
  return ProjectFunction::apply(inputs, weights, detail::if_defined(projection.bias),
                                projection.time_major);
}

}  // namespace dpnn::attention
