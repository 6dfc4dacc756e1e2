#pragma once

// The two implementations of a sweep, and the tensors that they take and give.

#include <ATen/core/Tensor.h>

#include <array>
#include <cstddef>

#include "gradients/store.h"
#include "kernels/recurrent/plan.h"

namespace dpnn::recurrent {

enum Operand : std::uint8_t {
  kInput,
  kInitialHidden,
  kInitialCell,
  kWeightIh,
  kWeightHh,
  kBiasIh,
  kBiasHh,
  kWeightHr,
  kOperandCount,
};

/// Indexed by Operand. Those that a layer lacks are undefined.
using Operands = std::array<at::Tensor, kOperandCount>;

/// The results of a sweep, or their gradients. Only an LSTM has a cell state.
struct Results {
  at::Tensor output;
  at::Tensor hidden;
  at::Tensor cell;
};

/// What a forward pass leaves for its backward, with a row for each of the schedule's. It shares no
/// memory with the results, which the caller may change in place.
struct Trace {
  /// The hidden state before each step.
  at::Tensor previous;
  /// These two mean what the implementation likes.
  at::Tensor gates;
  at::Tensor inner;
};

/// What a backward pass finds. Each weight's gradient is the product of two of these, or of one and
/// an operand or the trace.
struct Gradients {
  at::Tensor input;
  at::Tensor initial_hidden;
  at::Tensor initial_cell;
  /// Of the products with weight_ih and weight_hh. They are one tensor, except in a GRU.
  at::Tensor input_gates;
  at::Tensor hidden_gates;
  /// The gradient of the product with weight_hr, and the values that entered it.
  at::Tensor projected;
  at::Tensor unprojected;
};

/// ATen operators, for every device and type. With gradients on, forward is differentiable.
namespace general {

/// `trace` may be null.
Results forward(const Plan& plan, const Operands& in, Trace* trace);
Gradients backward(const Plan& plan, const Operands& in, const Trace& trace, const Results& grads,
                   bool wants_input_grad);

/// The schedule's rows as [length, batch, features] in the caller's order, padded with zeros.
at::Tensor as_grid(const Schedule& schedule, const at::Tensor& rows);

/// Each sample's sum of `grad` over its steps, in the caller's order.
at::Tensor sum_steps(const Schedule& schedule, const at::Tensor& grad);

/// Puts each sample's sum of the outer products of `grad` and `values` into its row.
/// Returns the sum of all rows if `sums`.
at::Tensor write_rows(const Schedule& schedule, const at::Tensor& grad, const at::Tensor& values,
                      at::Tensor& rows, detail::WriteMode mode, bool sums);

}  // namespace general

/// The same in float CPU kernels. Each thread takes its own samples through all steps.
namespace fused {

/// Whether the kernels take these operands, of which the input comes first, and are expected to be
/// the faster.
bool suits(const Plan& plan, at::TensorList operands);

Results forward(const Plan& plan, const Operands& in, Trace* trace);
Gradients backward(const Plan& plan, const Operands& in, const Trace& trace, const Results& grads,
                   bool wants_input_grad);
at::Tensor write_rows(const Schedule& schedule, const at::Tensor& grad, const at::Tensor& values,
                      at::Tensor& rows, detail::WriteMode mode, bool sums);

}  // namespace fused

/// Runs a sweep as one autograd node. The parameters may be wider than the other operands.
Results run_sweep(const Plan& plan, const Operands& in, bool wants_grad_samples);

}  // namespace dpnn::recurrent
