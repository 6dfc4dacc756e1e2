#include <ATen/TensorOperators.h>
#include <ATen/ops/add.h>
#include <ATen/ops/bmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tanh_backward.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/threshold_backward.h>

#include <utility>
#include <vector>

#include "layers/recurrent/sweep.h"

namespace dpnn::recurrent::general {
namespace {

using at::Tensor;

Tensor rows_of(const Tensor& tensor, Step step) {
  return tensor.narrow(0, step.first_row, step.samples);
}

/// A state that passes from step to step while samples join or leave. It copies only when they do.
class Carry {
 public:
  explicit Carry(Tensor initial) : initial_(std::move(initial)) {}

  const Tensor& enter(Step step) {
    const std::int64_t held = current_.defined() ? current_.size(0) : 0;
    if (!current_.defined()) {
      current_ = initial_.narrow(0, 0, step.samples);
    } else if (step.samples > held) {
      current_ = at::cat({current_, initial_.slice(0, held, step.samples)});
    } else if (step.samples < held) {
      finished_.push_back(current_.slice(0, step.samples));
      current_ = current_.narrow(0, 0, step.samples);
    }
    return current_;
  }

  void leave(Tensor next) { current_ = std::move(next); }

  /// Each sample's last state, in new memory. Undefined if there was no step.
  [[nodiscard]] Tensor last() const {
    if (!current_.defined()) {
      return {};
    }
    std::vector<Tensor> parts{current_};
    parts.insert(parts.end(), finished_.rbegin(), finished_.rend());
    return at::cat(parts);
  }

 private:
  Tensor initial_;
  Tensor current_;
  std::vector<Tensor> finished_;
};

/// What one step adds to the output and to the trace. The trace's `gates` and `inner` are:
///   RNN   the output, and nothing;
///   GRU   the products with weight_ih and with weight_hh, biases included;
///   LSTM  the gates before activation, and the cell state before the step.
struct StepValues {
  Tensor output;
  Trace trace;
};

/// A GRU's reset and update gates, and its candidate state.
std::array<Tensor, 3> gru_gates(const Tensor& from_input, const Tensor& from_hidden) {
  const std::int64_t size = from_input.size(1) / 3;
  const auto both = (from_input.narrow(1, 0, 2 * size) + from_hidden.narrow(1, 0, 2 * size));
  const auto gates = both.sigmoid().chunk(2, 1);
  const auto candidate =
      from_input.slice(1, 2 * size).addcmul(gates[0], from_hidden.slice(1, 2 * size)).tanh();
  return {gates[0], gates[1], candidate};
}

struct LstmValues {
  Tensor input_gate, forget_gate, candidate, output_gate, cell, squashed_cell;
};

LstmValues lstm_values(const Tensor& gates, const Tensor& previous_cell) {
  // One sigmoid over all four wastes a quarter, and saves a launch.
  const auto opened = gates.sigmoid().chunk(4, 1);
  const auto candidate = gates.chunk(4, 1)[2].tanh();
  const auto cell = (opened[1] * previous_cell).addcmul(opened[0], candidate);
  return {opened[0], opened[1], candidate, opened[3], cell, cell.tanh()};
}

StepValues forward_step(const Plan& plan, const Operands& in, Step step, const Tensor& from_input,
                        const Tensor& previous, Carry& cell) {
  if (plan.cell == Cell::kGru) {
    const auto from_hidden = at::linear(previous, in[kWeightHh], in[kBiasHh]);
    const auto [reset, update, candidate] = gru_gates(from_input, from_hidden);
    return {candidate.addcmul(update, previous - candidate), {previous, from_input, from_hidden}};
  }
  auto gates = from_input.addmm(previous, in[kWeightHh].t());
  if (plan.cell != Cell::kLstm) {
    const auto output = plan.cell == Cell::kTanh ? gates.tanh_() : gates.relu_();
    return {output, {previous, output, {}}};
  }
  const auto previous_cell = cell.enter(step);
  const auto values = lstm_values(gates, previous_cell);
  cell.leave(values.cell);
  const auto output = values.output_gate * values.squashed_cell;
  return {plan.proj_size > 0 ? at::linear(output, in[kWeightHr]) : output,
          {previous, gates, previous_cell}};
}

Tensor join(const std::vector<Tensor>& parts) {
  return parts.front().defined() ? at::cat(parts) : Tensor();
}

Tensor sigmoid_slope(const Tensor& output) { return output.addcmul(output, output, -1); }
Tensor tanh_slope(const Tensor& output) { return output.square().neg_().add_(1); }

/// Visits the steps from the last to the first. `through_step` takes the gradient of a step's
/// output, and returns that of the hidden state before it. Returns the former for all steps.
template <class ThroughStep>
Tensor go_back(const Plan& plan, const Results& grads, Gradients& found, ThroughStep through_step) {
  const auto totals = at::empty_like(grads.output, at::MemoryFormat::Contiguous);
  Carry hidden(grads.hidden);
  for (std::int64_t turn = plan.schedule.length() - 1; turn >= 0; --turn) {
    const Step step = plan.schedule.steps[plan.time_at(turn)];
    auto total = rows_of(totals, step);
    at::add_out(total, rows_of(grads.output, step), hidden.enter(step));
    hidden.leave(through_step(step, total));
  }
  found.initial_hidden = hidden.last();
  return totals;
}

// The slopes of the gates do not depend on the gradient. So they are computed for all steps at
// once, and a step only scales its rows of them: 3 operators in an RNN, 4 in a GRU, 6 in an LSTM.
// conj() is free on real numbers.

Gradients rnn_backward(const Plan& plan, const Tensor& weight, const Trace& trace,
                       const Results& grads) {
  Gradients found;
  found.input_gates = found.hidden_gates = at::empty_like(trace.gates);
  go_back(plan, grads, found, [&](Step step, const Tensor& grad) {
    auto gates = rows_of(found.input_gates, step);
    if (plan.cell == Cell::kTanh) {
      at::tanh_backward_out(gates, grad, rows_of(trace.gates, step));
    } else {
      at::threshold_backward_out(gates, grad, rows_of(trace.gates, step), 0);
    }
    return gates.mm(weight);
  });
  return found;
}

Gradients gru_backward(const Plan& plan, const Tensor& weight, const Trace& trace,
                       const Results& grads) {
  const auto from_hidden = trace.inner.conj();
  const auto gates = gru_gates(trace.gates.conj(), from_hidden);
  const auto& reset = gates[0];
  const auto& update = gates[1];
  const auto by_candidate = tanh_slope(gates[2]).mul_(1 - update);
  const auto by_reset = sigmoid_slope(reset).mul_(from_hidden.chunk(3, 1)[2]).mul_(by_candidate);
  const auto by_update = sigmoid_slope(update).mul_(trace.previous.conj() - gates[2]);
  const auto slopes = at::stack({by_reset, by_update, by_candidate * reset}, 1);

  Gradients found;
  const auto totals = go_back(plan, grads, found, [&](Step step, const Tensor& grad) {
    const auto step_gates = rows_of(slopes, step).mul_(grad.unsqueeze(1)).flatten(1);
    return Tensor((grad * rows_of(update, step)).addmm_(step_gates, weight));
  });
  found.hidden_gates = slopes.flatten(1);
  found.input_gates = at::cat({slopes.narrow(1, 0, 2).flatten(1), by_candidate.mul_(totals)}, 1);
  return found;
}

Gradients lstm_backward(const Plan& plan, const Tensor& weight, const Tensor& projection,
                        const Trace& trace, const Results& grads) {
  const auto previous_cell = trace.inner.conj();
  const auto values = lstm_values(trace.gates.conj(), previous_cell);
  const auto by_cell = tanh_slope(values.squashed_cell).mul_(values.output_gate);
  const auto slopes = at::stack({sigmoid_slope(values.input_gate).mul_(values.candidate),
                                 sigmoid_slope(values.forget_gate).mul_(previous_cell),
                                 tanh_slope(values.candidate).mul_(values.input_gate),
                                 sigmoid_slope(values.output_gate).mul_(values.squashed_cell)},
                                1);
  Gradients found;
  Carry cell(grads.cell);
  const auto totals = go_back(plan, grads, found, [&](Step step, const Tensor& output_grad) {
    const auto grad = projection.defined() ? output_grad.mm(projection.conj()) : output_grad;
    const auto cell_grad = cell.enter(step).addcmul(grad, rows_of(by_cell, step));
    const auto step_gates = rows_of(slopes, step);
    step_gates.narrow(1, 0, 3).mul_(cell_grad.unsqueeze(1));
    step_gates.select(1, 3).mul_(grad);
    cell.leave(cell_grad.mul_(rows_of(values.forget_gate, step)));
    return step_gates.flatten(1).mm(weight);
  });
  found.initial_cell = cell.last();
  found.input_gates = found.hidden_gates = slopes.flatten(1);
  if (projection.defined()) {
    found.projected = totals;
    found.unprojected = (values.output_gate * values.squashed_cell).conj();
  }
  return found;
}

}  // namespace

Tensor as_grid(const Schedule& schedule, const Tensor& rows) {
  if (schedule.is_grid()) {
    return rows.reshape({schedule.length(), schedule.batch(), rows.size(1)});
  }
  std::vector<std::int64_t> slots;
  for (std::int64_t time = 0; time < schedule.length(); ++time) {
    for (std::int64_t sample = 0; sample < schedule.steps[time].samples; ++sample) {
      slots.push_back(schedule.places[sample] * schedule.length() + time);
    }
  }
  // Each sample's steps lie together, as the products over them want.
  const auto grid = rows.new_zeros({schedule.batch(), schedule.length(), rows.size(1)});
  grid.flatten(0, 1).index_copy_(0, at::tensor(slots, at::kLong).to(rows.device()), rows);
  return grid.transpose(0, 1);
}

Results forward(const Plan& plan, const Operands& in, Trace* trace) {
  const bool joins_biases = plan.cell != Cell::kGru && in[kBiasIh].defined();
  const auto bias = joins_biases ? in[kBiasIh] + in[kBiasHh] : in[kBiasIh];
  const auto from_input = at::linear(in[kInput], in[kWeightIh], bias);

  const std::int64_t length = plan.schedule.length();
  std::vector<Tensor> outputs(length), previous(length), gates(length), inner(length);
  Carry hidden(in[kInitialHidden]);
  Carry cell(in[kInitialCell]);
  for (std::int64_t turn = 0; turn < length; ++turn) {
    const std::int64_t time = plan.time_at(turn);
    const Step step = plan.schedule.steps[time];
    const auto values =
        forward_step(plan, in, step, rows_of(from_input, step), hidden.enter(step), cell);
    hidden.leave(values.output);
    outputs[time] = values.output;
    previous[time] = values.trace.previous;
    gates[time] = values.trace.gates;
    inner[time] = values.trace.inner;
  }
  if (trace != nullptr) {
    *trace = {join(previous), plan.cell == Cell::kGru ? from_input : join(gates), join(inner)};
  }
  return {join(outputs), hidden.last(), cell.last()};
}

Gradients backward(const Plan& plan, const Operands& in, const Trace& trace, const Results& grads,
                   bool wants_input_grad) {
  const auto weight = in[kWeightHh].conj();
  Gradients found;
  if (plan.cell == Cell::kLstm) {
    found = lstm_backward(plan, weight, in[kWeightHr], trace, grads);
  } else if (plan.cell == Cell::kGru) {
    found = gru_backward(plan, weight, trace, grads);
  } else {
    found = rnn_backward(plan, weight, trace, grads);
  }
  if (wants_input_grad) {
    found.input = found.input_gates.mm(in[kWeightIh].conj());
  }
  return found;
}

Tensor sum_steps(const Schedule& schedule, const Tensor& grad) {
  return as_grid(schedule, grad).sum(0);
}

Tensor write_rows(const Schedule& schedule, const Tensor& grad, const Tensor& values, Tensor& rows,
                  detail::WriteMode mode, bool sums) {
  const auto left = as_grid(schedule, grad).permute({1, 2, 0});
  const auto right = as_grid(schedule, values).transpose(0, 1);
  if (mode == detail::WriteMode::kAdd) {
    rows.baddbmm_(left, right);
  } else {
    at::bmm_out(rows, left, right);
  }
  return sums ? rows.sum(0) : Tensor();
}

}  // namespace dpnn::recurrent::general
