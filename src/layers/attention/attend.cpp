#include "layers/attention/attend.h"

#include <ATen/Parallel.h>
#include <ATen/ops/_safe_softmax.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>
#include <limits>
#include <optional>

#include "kernels/apply.h"
#include "kernels/attention/attend.h"
#include "kernels/floats.h"
#include "kernels/parallel.h"
#include "kernels/product.h"
#include "layers/tensors.h"

namespace dpnn::attention {
namespace {

using cpu::kernels_apply;
using cpu::Work;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// [batch, length, features] as [batch, heads, length, head size].
at::Tensor split_heads(const at::Tensor& tensor, std::int64_t heads) {
  return tensor.unflatten(2, {heads, tensor.size(2) / heads}).transpose(1, 2);
}

at::Tensor join_heads(const at::Tensor& tensor) { return tensor.transpose(1, 2).flatten(2); }

struct Inputs {
  at::Tensor query;
  at::Tensor key;
  at::Tensor value;
  at::Tensor mask;
  /// What the softmax is multiplied by, [batch, heads, target, source], if there is dropout.
  at::Tensor dropout;
};

/// Returns the output, and the weights if they are wanted. It has derivatives of every order.
variable_list attend_with_operators(const Inputs& inputs, std::int64_t heads, Weights wanted) {
  const auto query = split_heads(inputs.query, heads);
  const double scale = 1 / std::sqrt(static_cast<double>(query.size(3)));
  auto scores = query.mul(scale).matmul(split_heads(inputs.key, heads).transpose(2, 3));
  if (inputs.mask.defined()) {
    scores = scores.add(inputs.mask);
  }
  auto weights = wanted == Weights::kNone ? at::_safe_softmax(scores, -1) : scores.softmax(-1);
  if (inputs.dropout.defined()) {
    weights = weights.mul(inputs.dropout);
  }
  variable_list outputs{join_heads(weights.matmul(split_heads(inputs.value, heads)))};
  if (wanted != Weights::kNone) {
    outputs.push_back(wanted == Weights::kAveraged ? weights.mean(1) : weights);
  }
  return outputs;
}

/// The inputs' gradients, as tensors that can be differentiated again.
variable_list backward_with_operators(const Inputs& inputs, std::int64_t heads, Weights wanted,
                                      const variable_list& output_grads) {
  const bool create_graph = at::GradMode::is_enabled();
  const at::AutoGradMode record(true);
  // Fresh nodes keep the inner pass from running anything that the inputs came from.
  const auto track = [](const at::Tensor& tensor) {
    return tensor.requires_grad() ? tensor.alias() : tensor.detach().requires_grad_();
  };
  const variable_list tracked{track(inputs.query), track(inputs.key), track(inputs.value)};
  auto outputs = attend_with_operators(
      {tracked[0], tracked[1], tracked[2], inputs.mask, inputs.dropout}, heads, wanted);
  outputs.resize(output_grads.size());
  return torch::autograd::grad(outputs, tracked, output_grads, create_graph, create_graph);
}

Sizes sizes_of(const Inputs& inputs, std::int64_t heads) {
  return {inputs.query.size(1), inputs.key.size(1), heads, inputs.query.size(2) / heads};
}

float* sample_of(const at::Tensor& tensor, std::int64_t sample) {
  return tensor.data_ptr<float>() + sample * tensor.stride(0);
}

/// A tensor of three axes is shared by the heads.
template <class Float>
Scores<Float> scores_of(const at::Tensor& tensor, std::int64_t sample) {
  if (!tensor.defined()) {
    return {};
  }
  return {sample_of(tensor, sample), tensor.dim() == 4 ? tensor.stride(1) : 0, tensor.stride(-2)};
}

/// Calls `kernel(sample, operands, scratch)` for each sample, on LibTorch's threads.
template <class Kernel>
void for_each_sample(const Inputs& inputs, const Sizes& sizes, Weights wanted, Kernel kernel) {
  const auto query = inputs.query.contiguous();
  const auto key = inputs.key.contiguous();
  const auto value = inputs.value.contiguous();
  const float share = wanted == Weights::kAveraged ? 1 / static_cast<float>(sizes.heads) : 1;
  const std::int64_t grain = cpu::product_grain(sizes.targets * sizes.sources * query.size(2));
  cpu::parallel_for(query.size(0), grain, [&](std::int64_t begin, std::int64_t end) {
    const auto scratch = cpu::empty_floats({scratch_size(sizes)});
    for (std::int64_t sample = begin; sample < end; ++sample) {
      const Operands operands{sample_of(query, sample), sample_of(key, sample),
                              sample_of(value, sample),
                              scores_of<const float>(inputs.dropout, sample), share};
      kernel(sample, operands, sample_of(scratch, 0));
    }
  });
}

struct AttendFunction : torch::autograd::Function<AttendFunction> {
  /// `inputs` holds the three tensors that come first, which only tell autograd its edges.
  static variable_list forward(AutogradContext* context, const at::Tensor& query,
                               const at::Tensor& key, const at::Tensor& value, const Inputs& inputs,
                               std::int64_t heads, Weights wanted) {
    const Sizes sizes = sizes_of(inputs, heads);
    const std::int64_t batch = query.size(0);
    const auto output = cpu::empty_floats(query.sizes());
    const auto softmax = cpu::empty_floats({batch, heads, sizes.targets, sizes.sources});
    at::Tensor weights;
    if (wanted == Weights::kAveraged) {
      weights = cpu::empty_floats({batch, sizes.targets, sizes.sources});
    } else if (wanted == Weights::kByHead) {
      weights = cpu::empty_floats(softmax.sizes());
    }
    const auto mask =
        inputs.mask.defined() ? inputs.mask.contiguous().expand(softmax.sizes()) : at::Tensor();
    for_each_sample(
        inputs, sizes, wanted, [&](std::int64_t sample, const Operands& operands, float* scratch) {
          const ForwardData data{scores_of<const float>(mask, sample), sample_of(output, sample),
                                 scores_of<float>(softmax, sample),
                                 scores_of<float>(weights, sample)};
          attend_forward(sizes, operands, data, scratch);
        });
    context->save_for_backward({query, key, value, inputs.mask, inputs.dropout, softmax});
    context->saved_data["weights"] = static_cast<std::int64_t>(wanted);
    context->set_materialize_grads(false);
    return weights.defined() ? variable_list{output, weights} : variable_list{output};
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_grads) {
    constexpr std::size_t kArguments = 6;
    const auto saved = context->get_saved_variables();
    const Inputs inputs{saved[0], saved[1], saved[2], saved[3], saved[4]};
    const at::Tensor& softmax = saved[5];
    const std::int64_t heads = softmax.size(1);
    const auto wanted = static_cast<Weights>(context->saved_data["weights"].toInt());

    variable_list given{output_grads[0].defined() ? output_grads[0].contiguous()
                                                  : softmax.new_zeros(inputs.query.sizes())};
    if (output_grads.size() > 1 && output_grads[1].defined()) {
      given.push_back(output_grads[1].contiguous());
    }
    variable_list grads;
    if (at::GradMode::is_enabled() || !kernels_apply(Work::kProducts, given)) {
      grads = backward_with_operators(inputs, heads, wanted, given);
    } else {
      const Sizes sizes = sizes_of(inputs, heads);
      const auto weights_grad = given.size() > 1 ? given[1] : at::Tensor();
      for (const auto* input : {&inputs.query, &inputs.key, &inputs.value}) {
        grads.push_back(cpu::empty_floats(input->sizes()));
      }
      for_each_sample(inputs, sizes, wanted,
                      [&](std::int64_t sample, const Operands& operands, float* scratch) {
                        const BackwardData data{scores_of<const float>(softmax, sample),
                                                sample_of(given[0], sample),
                                                scores_of<const float>(weights_grad, sample),
                                                sample_of(grads[0], sample),
                                                sample_of(grads[1], sample),
                                                sample_of(grads[2], sample)};
                        attend_backward(sizes, operands, data, scratch);
                      });
    }
    grads.resize(kArguments);
    return grads;
  }
};

/// The kernel gives each thread whole samples, and no gradient to the mask.
bool suits_kernel(const Inputs& inputs, const Settings& settings) {
  return settings.allow_kernel &&
         kernels_apply(Work::kProducts, {inputs.query, inputs.key, inputs.value}) &&
         inputs.query.numel() > 0 && inputs.key.numel() > 0 &&
         (!inputs.mask.defined() ||
          (kernels_apply(Work::kProducts, inputs.mask) && !inputs.mask.requires_grad())) &&
         inputs.query.size(0) >= at::get_num_threads();
}

}  // namespace

at::Tensor additive(const at::Tensor& mask, at::ScalarType type) {
  return mask.scalar_type() == at::kBool
             ? at::zeros_like(mask, type)
                   .masked_fill_(mask, -std::numeric_limits<double>::infinity())
             : mask.to(type);
}

std::tuple<at::Tensor, at::Tensor> attend(const at::Tensor& query, const at::Tensor& key,
                                          const at::Tensor& value, const at::Tensor& mask,
                                          const Settings& settings) {
  Inputs inputs{query, key, value, mask, at::Tensor()};
  const std::int64_t heads = settings.heads;
  const bool kernel = suits_kernel(inputs, settings);

  // LibTorch's fused operator keeps no scores, which past this many sources would take more memory
  // than all else. It has no dropout on the CPU.
  constexpr std::int64_t kMostSourcesToKeep = 256;
  const bool keeps_scores = kernel && (key.size(1) <= kMostSourcesToKeep || settings.dropout > 0);
  if (settings.weights == Weights::kNone && !keeps_scores) {
    const auto output = at::scaled_dot_product_attention(
        split_heads(query, heads), split_heads(key, heads), split_heads(value, heads),
        detail::if_defined(mask), settings.dropout);
    return {join_heads(output), at::Tensor()};
  }

  if (settings.dropout != 0) {
    const auto ones = query.new_ones({query.size(0), heads, query.size(1), key.size(1)});
    inputs.dropout = at::dropout(ones, settings.dropout, /*train=*/true);
  }
  auto outputs = kernel ? AttendFunction::apply(query, key, value, inputs, heads, settings.weights)
                        : attend_with_operators(inputs, heads, settings.weights);
  outputs.resize(2);
  return {outputs[0], outputs[1]};
}

}  // namespace dpnn::attention
