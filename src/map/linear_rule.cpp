// Products with a weight. torch::nn::Linear transposes its weight first, and attention slices a
// stacked one, so the weight is found again from the view's strides.

#include <torch/csrc/autograd/custom_function.h>

#include "gradients/factors.h"
#include "layers/attention/project.h"
#include "layers/saved_state.h"
#include "layers/tensors.h"
#include "map/rules.h"

namespace dpnn::map {
namespace {

using detail::by_sample;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// A matrix that is some whole rows of a shared weight, or their transpose.
struct Block {
  Tensor weight;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  bool transposed = false;

  [[nodiscard]] Tensor of(const Tensor& values) const {
    const Tensor part = rows == values.size(0) ? values : values.narrow(0, first_row, rows);
    return transposed ? part.t() : part;
  }
};

std::optional<Block> block_of(const Tensor& matrix) {
  if (!is_mapped(matrix)) {
    return Block{matrix, 0, matrix.size(0)};
  }
  const Tensor weight = viewed_parameter(matrix);
  if (!weight.defined() || weight.dim() != 2 || !weight.is_contiguous() || matrix.numel() == 0) {
    return std::nullopt;
  }
  const std::int64_t width = weight.size(1);
  const std::int64_t offset = storing(matrix).storage_offset() - weight.storage_offset();
  for (const int down : {0, 1}) {
    const int across = 1 - down;
    if (offset % width == 0 && matrix.size(across) == width &&
        (width == 1 || matrix.stride(across) == 1) &&
        (matrix.size(down) == 1 || matrix.stride(down) == width)) {
      return Block{weight, offset / width, matrix.size(down), down == 1};
    }
  }
  return std::nullopt;
}

Tensor multiply(const Tensor& input, const Tensor& matrix, const Tensor& bias) {
  at::DimVector sizes(input.sizes());
  sizes.back() = matrix.size(0);
  return attention::fast_linear(by_sample(input), matrix, bias, /*time_major=*/false)
      .reshape(sizes);
}

/// at::linear of [samples, ..., features], which leaves factors and no gradient for the weight.
/// `biases` has the same row for every sample.
struct BlockFunction : torch::autograd::Function<BlockFunction> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& weight,
                        const std::optional<Tensor>& biases, const Block& block) {
    context->save_for_backward(
        {weight.requires_grad() ? input : Tensor(), input.requires_grad() ? weight : Tensor()});
    detail::save_state(context, block);
    context->saved_data["has_bias"] = biases.has_value();
    const Tensor matrix = block.of(detail::values_of(weight));
    const Tensor bias = biases ? biases->detach()[0] : Tensor();
    // Autograd forbids in-place operators on a view that a custom function returns.
    const at::AutoDispatchBelowADInplaceOrView untracked_views;
    return multiply(input, matrix, bias);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grad_outputs) {
    const auto& block = detail::saved_state<Block>(context);
    const auto saved = context->get_saved_variables();
    const Tensor grad = detail::with_dtype_of(block.weight, grad_outputs[0]).contiguous();
    const Tensor outputs = by_sample(grad);
    variable_list grads(4);
    if (context->needs_input_grad(0)) {
      grads[0] = multiply(grad, block.of(saved[1]).t(), {});
    }
    if (context->needs_input_grad(1)) {
      const Tensor inputs = by_sample(detail::with_dtype_of(block.weight, saved[0]));
      detail::collector_of(block.weight)
          ->add_cheapest({.left = block.transposed ? inputs : outputs,
                          .right = block.transposed ? outputs : inputs,
                          .first_row = block.first_row});
    }
    if (context->saved_data["has_bias"].toBool() && context->needs_input_grad(2)) {
      grads[2] = outputs.size(1) == 1 ? outputs.squeeze(1) : outputs.sum(1);
    }
    return grads;
  }
};

struct Product {
  Tensor input;
  Tensor matrix;
  Tensor bias;
  /// Only linear multiplies by the matrix's transpose.
  bool is_linear = false;
};

std::optional<Product> product_of(const Call& call) {
  if (!call.schema().overload_name().empty()) {
    return std::nullopt;
  }
  if (call.name() == "aten::linear") {
    return Product{call.tensor(0), call.tensor(1), call.tensor(2), true};
  }
  if (call.name() == "aten::addmm") {
    const bool fits =
        call[3].toScalar().equal(1) && call[4].toScalar().equal(1) && call.tensor(1).dim() == 2;
    return fits ? std::optional(Product{call.tensor(1), call.tensor(2), call.tensor(0)})
                : std::nullopt;
  }
  return call.name() == "aten::matmul" || call.tensor(0).dim() == 2
             ? std::optional(Product{call.tensor(0), call.tensor(1), {}})
             : std::nullopt;
}

}  // namespace

bool linear_rule(const Call& call, const SampleAxis& axis) {
  const auto product = product_of(call);
  if (!product || product->input.dim() == 0 || product->matrix.dim() != 2 ||
      product->matrix.is_complex() || product->input.layout() != at::kStrided ||
      product->matrix.layout() != at::kStrided) {
    return false;
  }
  const auto& [input, matrix, bias, is_linear] = *product;
  auto block = block_of(matrix);
  if (!block || input.size(-1) != matrix.size(is_linear ? 1 : 0) ||
      (bias.defined() && bias.dim() > input.dim())) {
    return false;
  }
  block->transposed = block->transposed == is_linear;
  const Tensor biases = bias.defined() ? axis.reveal(bias) : Tensor();
  const bool takes_bias = bias.defined() && biases.stride(0) == 0 &&
                          bias.sizes().equals({matrix.size(is_linear ? 0 : 1)});
  const Tensor output = BlockFunction::apply(
      axis.reveal(input), block->weight, takes_bias ? std::optional(biases) : std::nullopt, *block);
  if (bias.defined() && !takes_bias) {
    output.add_(detail::with_axes(biases, output.dim()));
  }
  call.give({axis.hide(output)});
  return true;
}

}  // namespace dpnn::map
