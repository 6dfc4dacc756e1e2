#include "layers/recurrent/stack.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>
#include <dpnn/grad_sample.h>

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

namespace dpnn::recurrent {
namespace {

using at::Tensor;

std::string_view name_of(const Stack& stack) {
  if (stack.cell == Cell::kLstm) {
    return "dpnn::LSTM";
  }
  return stack.cell == Cell::kGru ? "dpnn::GRU" : "dpnn::RNN";
}

bool wants_grad_samples(const Stack& stack) {
  return stack.grad_sample_enabled && at::GradMode::is_enabled() &&
         std::ranges::any_of(stack.parameters,
                             [](const Tensor& one) { return one.requires_grad(); });
}

/// The type that an operand is computed in: its own, unless autocast narrows it.
at::ScalarType working_type(const Tensor& tensor) {
  const auto device = tensor.device().type();
  const bool narrows = at::autocast::is_autocast_available(device) &&
                       at::autocast::is_autocast_enabled(device) && tensor.is_floating_point() &&
                       tensor.scalar_type() != at::kDouble;
  return narrows ? at::autocast::get_autocast_dtype(device) : tensor.scalar_type();
}

/// The kernels trust every size, so every operand passes through here.
void check_operand(const Stack& stack, std::string_view what, const Tensor& tensor,
                   at::IntArrayRef sizes) {
  const Tensor& weight = stack.parameters.front();
  TORCH_CHECK(tensor.sizes() == sizes, name_of(stack), ": ", what, " must have sizes ", sizes,
              ", but has ", tensor.sizes());
  TORCH_CHECK(tensor.device() == weight.device() && working_type(tensor) == working_type(weight),
              name_of(stack), ": ", what, " is ", tensor.scalar_type(), " on ", tensor.device(),
              ", but weight_ih_l0 is ", weight.scalar_type(), " on ", weight.device());
}

std::vector<std::int64_t> first_integers(std::int64_t count) {
  std::vector<std::int64_t> integers(count);
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

std::vector<std::int64_t> integers_of(const Stack& stack, std::string_view what,
                                      const Tensor& tensor) {
  TORCH_CHECK(tensor.dim() == 1 && tensor.numel() > 0 && tensor.scalar_type() == at::kLong,
              name_of(stack), ": ", what, " must be a vector of int64 that is not empty");
  const auto values = tensor.cpu().contiguous();
  const auto* first = values.const_data_ptr<std::int64_t>();
  return {first, first + values.numel()};
}

Schedule schedule_of(const Stack& stack, const Packing& packing, std::int64_t rows) {
  Schedule schedule;
  std::int64_t row = 0;
  for (const std::int64_t samples : integers_of(stack, "batch_sizes", packing.batch_sizes)) {
    const std::int64_t most = schedule.steps.empty() ? rows : schedule.steps.back().samples;
    TORCH_CHECK(samples > 0 && samples <= most, name_of(stack),
                ": batch_sizes must be positive, never grow, and sum to the data's rows, but has ",
                samples, " at step ", schedule.length());
    schedule.steps.push_back({row, samples});
    row += samples;
  }
  schedule.places = first_integers(schedule.steps.front().samples);
  if (packing.sorted_indices.defined()) {
    auto places = integers_of(stack, "sorted_indices", packing.sorted_indices);
    auto in_order = places;
    std::ranges::sort(in_order);
    TORCH_CHECK(in_order == schedule.places, name_of(stack),
                ": sorted_indices must be a permutation of the batch of ", schedule.batch());
    schedule.places = std::move(places);
  }
  return schedule;
}

/// An initial state for all sweeps, in the schedule's order.
Tensor initial_state(const Stack& stack, std::string_view what, const Tensor& given,
                     at::IntArrayRef sizes, const Tensor& input, const Tensor& order) {
  if (!given.defined()) {
    return input.new_zeros(sizes);
  }
  check_operand(stack, what, given, sizes);
  const auto state = given.to(input.scalar_type());
  return order.defined() ? state.index_select(1, order) : state;
}

Tensor final_state(const std::vector<Tensor>& parts, const Tensor& order) {
  if (!parts.front().defined()) {
    return {};
  }
  const auto state = at::stack(parts);
  return order.defined() ? state.index_select(1, order.argsort()) : state;
}

/// Moves one sweep's parameters from the front of `remaining` into `in`.
void take_parameters(const Stack& stack, const Plan& plan, at::TensorList& remaining,
                     Operands& in) {
  const auto take = [&](Operand which, std::string_view what, at::IntArrayRef sizes) {
    TORCH_CHECK(!remaining.empty(), name_of(stack), ": the options need a ", what,
                " that the module lacks. Call reset() after changing them");
    check_operand(stack, what, remaining.front(), sizes);
    in[which] = remaining.front();
    remaining = remaining.slice(1);
  };
  take(kWeightIh, "weight_ih", {plan.gate_size(), plan.input_size});
  take(kWeightHh, "weight_hh", {plan.gate_size(), plan.output_size()});
  if (stack.has_bias) {
    take(kBiasIh, "bias_ih", {plan.gate_size()});
    take(kBiasHh, "bias_hh", {plan.gate_size()});
  }
  if (plan.proj_size > 0) {
    take(kWeightHr, "weight_hr", {plan.proj_size, plan.hidden_size});
  }
}

/// `data` has the schedule's rows, and so has the output. `order` is sorted_indices, if any.
std::optional<Results> run(const Stack& stack, Schedule schedule, const Tensor& data,
                           const Tensor& order, const Tensor& hidden, const Tensor& cell) {
  Plan plan{stack.cell,      stack.input_size,   stack.hidden_size,
            stack.proj_size, /*reversed=*/false, std::move(schedule)};
  Tensor input = data.to(working_type(data));
  const bool wants_rows = wants_grad_samples(stack);
  if (stack.has_twin && !wants_rows && !fused::suits(plan, input)) {
    return std::nullopt;
  }
  const std::int64_t sweeps = stack.layers * stack.directions;
  const std::int64_t batch = plan.schedule.batch();
  const auto first_hidden = initial_state(stack, "the initial hidden state", hidden,
                                          {sweeps, batch, plan.output_size()}, input, order);
  const auto first_cell = stack.cell == Cell::kLstm
                              ? initial_state(stack, "the initial cell state", cell,
                                              {sweeps, batch, plan.hidden_size}, input, order)
                              : Tensor();

  at::TensorList remaining = stack.parameters;
  std::vector<Tensor> last_hidden, last_cell;
  for (std::int64_t layer = 0; layer < stack.layers; ++layer) {
    if (layer > 0 && stack.dropout > 0) {
      input = at::dropout(input, stack.dropout, /*train=*/true);
    }
    plan.input_size = input.size(1);
    std::vector<Tensor> outputs;
    for (std::int64_t direction = 0; direction < stack.directions; ++direction) {
      const std::int64_t sweep = layer * stack.directions + direction;
      Operands in{input, first_hidden[sweep], first_cell.defined() ? first_cell[sweep] : Tensor()};
      take_parameters(stack, plan, remaining, in);
      plan.reversed = direction == 1;
      const Results results = run_sweep(plan, in, wants_rows);
      outputs.push_back(results.output);
      last_hidden.push_back(results.hidden);
      last_cell.push_back(results.cell);
    }
    input = outputs.size() == 1 ? outputs.front() : at::cat(outputs, 1);
  }
  return Results{input, final_state(last_hidden, order), final_state(last_cell, order)};
}

}  // namespace

std::optional<Results> run_padded(const Stack& stack, const Tensor& input, const Tensor& hidden,
                                  const Tensor& cell) {
  if (detail::in_private_call()) {
    return std::nullopt;
  }
  TORCH_CHECK(input.dim() == 3, name_of(stack), ": the input must be ",
              stack.batch_first ? "[batch, steps, input_size]" : "[steps, batch, input_size]",
              ", but has sizes ", input.sizes());
  check_operand(stack, "the input", input, {input.size(0), input.size(1), stack.input_size});
  const auto by_time = stack.batch_first ? input.transpose(0, 1) : input;
  const std::int64_t length = by_time.size(0);
  const std::int64_t batch = by_time.size(1);
  TORCH_CHECK(length > 0, name_of(stack), ": the input must have at least one step");

  Schedule schedule{{}, first_integers(batch)};
  for (std::int64_t time = 0; time < length; ++time) {
    schedule.steps.push_back({time * batch, batch});
  }
  auto results = run(stack, std::move(schedule), by_time.flatten(0, 1), {}, hidden, cell);
  if (results) {
    const auto output = results->output.view({length, batch, results->output.size(1)});
    results->output = stack.batch_first ? output.transpose(0, 1) : output;
  }
  return results;
}

std::optional<Results> run_packed(const Stack& stack, const Tensor& data, const Packing& packing,
                                  const Tensor& hidden, const Tensor& cell) {
  if (detail::in_private_call()) {
    return std::nullopt;
  }
  auto schedule = schedule_of(stack, packing, data.dim() > 0 ? data.size(0) : 0);
  check_operand(stack, "the packed data", data, {schedule.rows(), stack.input_size});
  return run(stack, std::move(schedule), data, packing.sorted_indices, hidden, cell);
}

}  // namespace dpnn::recurrent
