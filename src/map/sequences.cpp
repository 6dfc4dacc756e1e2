#include "map/sequences.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "map/rules.h"

namespace dpnn::map {
namespace {

using recurrent::Cell;

constexpr std::string_view kPack = "aten::_pack_padded_sequence";
constexpr std::string_view kPad = "aten::_pad_packed_sequence";

const std::unordered_map<std::string_view, Cell>& cells() {
  static const std::unordered_map<std::string_view, Cell> by_name{{"aten::lstm", Cell::kLstm},
                                                                  {"aten::gru", Cell::kGru},
                                                                  {"aten::rnn_tanh", Cell::kTanh},
                                                                  {"aten::rnn_relu", Cell::kRelu}};
  return by_name;
}

}  // namespace

bool Sequences::has_rule(const Call& call) {
  return call.name() == kPack || call.name() == kPad || cells().contains(call.name());
}

bool Sequences::answer(const Call& call, const SampleAxis& axis) {
  if (call.name() == kPack) {
    return pack(call, axis);
  }
  return call.name() == kPad ? pad(call, axis) : recur(call, axis);
}

void Sequences::require_none_opened(const Call& call) const {
  for_tensors(packs_.empty() ? std::span<c10::IValue>() : call.values(), [&](const Tensor& tensor) {
    for (const Pack& pack : packs_) {
      // torch::nn's layers read the first of batch_sizes.
      TORCH_CHECK(!tensor.is_same(pack.stand_in) &&
                      (!tensor.is_same(pack.ones) || call.name() == "aten::select"),
                  "it reads a packed sequence");
    }
  });
}

const Sequences::Pack* Sequences::find(const Tensor& stand_in) const {
  const auto found = std::ranges::find_if(
      packs_, [&](const Pack& pack) { return pack.stand_in.is_same(stand_in); });
  return found == packs_.end() ? nullptr : &*found;
}

Tensor Sequences::keep(Pack pack, const SampleAxis& axis) {
  at::DimVector sizes{axis.samples(), pack.ones.size(0)};
  sizes.append(pack.data.sizes().begin() + 1, pack.data.sizes().end());
  pack.stand_in = axis.hide(pack.data.new_zeros({}).expand(sizes));
  return packs_.emplace_back(std::move(pack)).stand_in;
}

bool Sequences::pack(const Call& call, const SampleAxis& axis) {
  const Tensor input = call.tensor(0);
  const int batch_axis = call[2].toBool() ? 0 : 1;
  if (input.dim() < 2 || input.size(batch_axis) != 1 || !call.tensor(1).sizes().equals({1})) {
    return false;
  }
  const std::int64_t padded = input.size(1 - batch_axis);
  Pack pack;
  pack.lengths = axis.join(call.tensor(1)).to(at::kCPU, at::kLong);
  const auto [sorted, order] = pack.lengths.sort(/*stable=*/true, 0, /*descending=*/true);
  const auto longest = sorted[0].item<std::int64_t>();
  TORCH_CHECK(longest <= padded && sorted[-1].item<std::int64_t>() > 0, "a length is out of range");
  const Tensor is_step = at::arange(longest).unsqueeze(1).lt(sorted);
  const Tensor places = is_step.nonzero();
  pack.steps = places.select(1, 0).to(input.device());
  pack.samples = order.index_select(0, places.select(1, 1)).to(input.device());
  pack.packing = {is_step.sum(1), order.to(input.device())};
  pack.data =
      axis.reveal(input).flatten(0, 2).index_select(0, pack.steps.add(pack.samples, padded));
  pack.ones = at::ones({padded}, at::kLong);
  call.give({keep(pack, axis), pack.ones});
  return true;
}

bool Sequences::pad(const Call& call, const SampleAxis& axis) const {
  const Pack* const pack = find(call.tensor(0));
  const std::int64_t length = call[4].toInt();
  if (pack == nullptr || length < pack->packing.batch_sizes.size(0)) {
    return false;
  }
  at::DimVector sizes(pack->data.sizes());
  sizes.front() = axis.samples() * length;
  const Tensor padded = pack->data.new_full(sizes, call[3].toScalar())
                            .index_copy_(0, pack->steps.add(pack->samples, length), pack->data)
                            .unflatten(0, {axis.samples(), length});
  call.give({axis.hide(padded.unsqueeze(call[2].toBool() ? 1 : 2)), axis.split(pack->lengths)});
  return true;
}

bool Sequences::recur(const Call& call, const SampleAxis& axis) {
  const bool is_packed = call.schema().overload_name() == "data";
  const Pack* const pack = find(call.tensor(0));
  const auto rest = call.values().subspan(is_packed ? 2 : 1);
  std::vector<Tensor> states =
      rest[0].isTensor() ? std::vector{rest[0].toTensor()} : rest[0].toTensorVector();
  std::vector<Tensor> parameters;
  for (const Tensor& given : rest[1].toTensorVector()) {
    const auto shared = as_shared(given);
    if (!shared) {
      return false;
    }
    parameters.push_back(*shared);
  }
  if ((is_packed ? pack == nullptr : call.tensor(0).dim() != 3) || parameters.empty() ||
      std::ranges::any_of(states, [](const Tensor& state) { return state.dim() != 3; })) {
    return false;
  }
  const std::int64_t hidden_size = states.back().size(2);
  const std::int64_t output_size = states.front().size(2);
  const recurrent::Stack stack{.cell = cells().at(call.name()),
                               .input_size = parameters.front().size(1),
                               .hidden_size = hidden_size,
                               .proj_size = output_size == hidden_size ? 0 : output_size,
                               .layers = rest[3].toInt(),
                               .directions = rest[6].toBool() ? 2 : 1,
                               .has_bias = rest[2].toBool(),
                               .batch_first = !is_packed && rest[7].toBool(),
                               .dropout = rest[5].toBool() ? rest[4].toDouble() : 0,
                               .parameters = parameters,
                               .has_twin = false};
  for (Tensor& state : states) {
    state = axis.join(state, 1);
  }
  states.resize(2);
  const int batch_axis = stack.batch_first ? 0 : 1;
  const auto results =
      is_packed ? run_packed(stack, pack->data, pack->packing, states[0], states[1])
                : run_padded(stack, axis.join(call.tensor(0), batch_axis), states[0], states[1]);
  if (!results) {
    return false;
  }
  std::vector<c10::IValue> given(1);
  if (is_packed) {
    Pack output = *pack;
    output.data = results->output;
    given.front() = keep(std::move(output), axis);
  } else {
    given.front() = axis.split(results->output, batch_axis);
  }
  given.emplace_back(axis.split(results->hidden, 1));
  if (stack.cell == Cell::kLstm) {
    given.emplace_back(axis.split(results->cell, 1));
  }
  call.give(given);
  return true;
}

}  // namespace dpnn::map
