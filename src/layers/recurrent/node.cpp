#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "gradients/factors.h"
#include "layers/recurrent/sweep.h"
#include "layers/tensors.h"

namespace dpnn::recurrent {
namespace {

using at::Tensor;
using detail::with_dtype_of;
using detail::WriteMode;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// From this many steps a sample, summing the per-sample gradients costs less than a second matrix
/// product: the sum reads each element once, where the product does 2 FLOPs a step.
constexpr std::int64_t kStepsToSumRows = 16;

/// What backward must know besides the saved tensors.
struct Call : torch::CustomClassHolder {
  Plan plan;
  bool is_fused = false;
  bool keeps_trace = false;
  /// The parameters that want per-sample gradients. These only name the stores.
  Operands sampled;
};

/// Whether each operand needs a gradient.
using Needs = std::array<bool, kOperandCount>;

template <class Tensors>
variable_list defined_of(const Tensors& tensors) {
  variable_list defined;
  std::ranges::copy_if(tensors, std::back_inserter(defined),
                       [](const Tensor& tensor) { return tensor.defined(); });
  return defined;
}

variable_list as_list(const Results& results) {
  return defined_of(std::array{results.output, results.hidden, results.cell});
}

Results as_results(const variable_list& list) {
  return {list[0], list[1], list.size() > 2 ? list[2] : Tensor()};
}

/// Narrows the parameters under autocast.
Operands with_one_dtype(Operands in) {
  for (auto& operand : in) {
    operand = operand.defined() ? with_dtype_of(in[kInput], operand) : operand;
  }
  return in;
}

/// Stores the per-sample gradients of a weight that multiplied `values`, and returns their sum.
/// `grid` is `grad` by samples, if an earlier weight has needed that.
Tensor weight_backward(const Call& call, Operand which, Tensor grad, Tensor values, Tensor& grid) {
  const Schedule& schedule = call.plan.schedule;
  values = values.conj();
  Tensor total;
  if (const Tensor& weight = call.sampled[which]; weight.defined()) {
    grad = with_dtype_of(weight, grad);
    values = with_dtype_of(weight, values);
    const bool is_fused = call.is_fused && weight.scalar_type() == at::kFloat;
    const auto write = is_fused ? fused::write_rows : general::write_rows;
    if (auto* const factors = detail::collector_of(weight)) {
      const std::int64_t length = schedule.length();
      if (detail::factors_pay(length, grad.size(1), values.size(1),
                              length * (grad.size(1) + values.size(1)))) {
        grid = grid.defined() ? grid : general::as_grid(schedule, grad).transpose(0, 1);
        factors->add({.left = grid, .right = general::as_grid(schedule, values).transpose(0, 1)});
      } else {
        factors->write_rows(schedule.batch(), [&](Tensor& rows, WriteMode mode) {
          write(schedule, grad, values, rows, mode, /*sums=*/false);
        });
      }
      return {};
    }
    const bool is_long = schedule.rows() >= kStepsToSumRows * schedule.batch();
    detail::write_grad_sample(weight, schedule.batch(), [&](Tensor& rows, WriteMode mode) {
      total = write(schedule, grad, values, rows, mode, is_long && mode == WriteMode::kOverwrite);
    });
  }
  return total.defined() ? total : grad.t().mm(values);
}

/// Stores the per-sample gradients of the biases, and puts their sums into `out`.
void bias_backward(const Call& call, const Gradients& found, const Needs& needs, Operands& out) {
  Tensor rows;
  for (const Operand which : {kBiasIh, kBiasHh}) {
    if (!needs[which]) {
      continue;
    }
    const Tensor& grad = which == kBiasIh ? found.input_gates : found.hidden_gates;
    const Tensor& bias = call.sampled[which];
    if (rows.defined() && grad.is_same(found.input_gates)) {
      rows = rows.clone();
    } else {
      rows =
          general::sum_steps(call.plan.schedule, bias.defined() ? with_dtype_of(bias, grad) : grad);
    }
    out[which] = bias.defined() ? detail::keep_and_sum(bias, rows) : rows.sum(0);
  }
}

/// The operands' gradients, without a graph. Stores the per-sample gradients.
Operands plain_backward(const Call& call, const Operands& saved, const Trace& trace,
                        const Results& grads, const Needs& needs) {
  const c10::NoGradGuard no_grad;
  const auto in = with_one_dtype(saved);
  const auto sweep_back = call.is_fused ? fused::backward : general::backward;
  const Gradients found = sweep_back(call.plan, in, trace, grads, needs[kInput]);
  Operands out{found.input, found.initial_hidden, found.initial_cell};
  bias_backward(call, found, needs, out);
  Tensor input_grid;
  Tensor hidden_grid;
  Tensor projected_grid;
  if (needs[kWeightIh]) {
    out[kWeightIh] = weight_backward(call, kWeightIh, found.input_gates, in[kInput], input_grid);
  }
  if (needs[kWeightHh]) {
    out[kWeightHh] =
        weight_backward(call, kWeightHh, found.hidden_gates, trace.previous,
                        found.hidden_gates.is_same(found.input_gates) ? input_grid : hidden_grid);
  }
  if (needs[kWeightHr]) {
    out[kWeightHr] =
        weight_backward(call, kWeightHr, found.projected, found.unprojected, projected_grid);
  }
  return out;
}

/// The same with a graph, for second derivatives: autograd goes through a rerun of the sweep.
Operands differentiable_backward(const Plan& plan, Operands in, const variable_list& grads,
                                 const Needs& needs) {
  variable_list wanted;
  for (std::size_t which = 0; which < in.size(); ++which) {
    if (needs[which]) {
      // An alias stops the derivative here, where one operand was computed from another.
      wanted.push_back(in[which] = in[which].alias());
    }
  }
  const auto results = as_list(general::forward(plan, with_one_dtype(in), nullptr));
  variable_list outputs, output_grads;
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (results[index].requires_grad()) {
      outputs.push_back(results[index]);
      output_grads.push_back(grads[index]);
    }
  }
  const auto found = torch::autograd::grad(outputs, wanted, output_grads, /*retain_graph=*/true,
                                           /*create_graph=*/true);
  Operands out;
  for (std::size_t which = 0, next = 0; which < in.size(); ++which) {
    out[which] = needs[which] ? found[next++] : Tensor();
  }
  return out;
}

struct SweepFunction : torch::autograd::Function<SweepFunction> {
  /// Autograd finds its edges in the list, which has the operands that are defined.
  static variable_list forward(AutogradContext* context, at::TensorList /*edges*/,
                               const Operands& in, const c10::intrusive_ptr<Call>& call) {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const auto sweep = call->is_fused ? fused::forward : general::forward;
    Trace trace;
    const auto results =
        sweep(call->plan, with_one_dtype(in), call->keeps_trace ? &trace : nullptr);
    variable_list saved(in.begin(), in.end());
    saved.insert(saved.end(), {trace.previous, trace.gates, trace.inner});
    context->save_for_backward(std::move(saved));
    context->saved_data["call"] = c10::IValue::make_capsule(call);
    return as_list(results);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const auto capsule = context->saved_data["call"].toCapsule();
    const auto& call = static_cast<const Call&>(*capsule);
    const auto saved = context->get_saved_variables();
    const Trace trace{saved[kOperandCount], saved[kOperandCount + 1], saved[kOperandCount + 2]};
    Operands in;
    Needs needs{};
    for (std::size_t which = 0, edge = 0; which < in.size(); ++which) {
      in[which] = saved[which];
      needs[which] = in[which].defined() && context->needs_input_grad(edge++);
    }

    auto found = plain_backward(call, in, trace, as_results(grads), needs);
    if (at::GradMode::is_enabled()) {
      found = differentiable_backward(call.plan, in, grads, needs);
    }
    variable_list out;
    for (std::size_t which = 0; which < in.size(); ++which) {
      if (in[which].defined()) {
        out.push_back(needs[which] ? found[which] : Tensor());
      }
    }
    out.resize(out.size() + 2);  // The two arguments that are no tensors.
    return out;
  }
};

}  // namespace

Results run_sweep(const Plan& plan, const Operands& in, bool wants_grad_samples) {
  const variable_list edges = defined_of(in);
  const auto call = c10::make_intrusive<Call>();
  call->plan = plan;
  call->is_fused = fused::suits(plan, edges);
  call->keeps_trace =
      at::GradMode::is_enabled() && torch::autograd::any_variable_requires_grad(edges);
  if (wants_grad_samples) {
    std::copy(in.begin() + kWeightIh, in.end(), call->sampled.begin() + kWeightIh);
  }
  return as_results(SweepFunction::apply(at::TensorList(edges), in, call));
}

}  // namespace dpnn::recurrent
