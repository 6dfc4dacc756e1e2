#include "map/rules.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/Reduction.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "layers/attention/attend.h"
#include "layers/conv/convolve.h"
#include "layers/normalize.h"
#include "layers/table.h"
#include "layers/tensors.h"

namespace dpnn::map {
namespace {

struct Affine {
  Tensor weight;
  Tensor bias;
};

/// The weight at this place among the arguments and the bias after it, if both are shared and one
/// is trainable.
std::optional<Affine> affine_at(const Call& call, std::size_t place) {
  const auto weight = as_shared(call.tensor(place));
  const auto bias = as_shared(call.tensor(place + 1));
  return weight && bias && (is_trainable(*weight) || is_trainable(*bias))
             ? std::optional(Affine{*weight, *bias})
             : std::nullopt;
}

/// A convolution's setting, of which one number stands for all axes.
std::vector<std::int64_t> for_each_axis(const c10::IValue& setting, std::int64_t axes) {
  std::vector<std::int64_t> values = setting.toIntVector();
  return values.size() == 1 ? std::vector(axes, values.front()) : values;
}

/// dpnn's kernel is faster on a CPU. It keeps the scores, which for few sources take little memory,
/// and which LibTorch keeps too under dropout.
bool suits_own_attention(const Call& call) {
  const Tensor query = call.tensor(0);
  const Tensor key = call.tensor(1);
  const double usual_scale = 1 / std::sqrt(static_cast<double>(query.size(3)));
  return query.is_cpu() && query.numel() > 0 && key.sizes() == call.tensor(2).sizes() &&
         key.size(1) == query.size(1) && key.size(3) == query.size(3) && !call[5].toBool() &&
         std::abs(call[6].toOptional<double>().value_or(usual_scale) / usual_scale - 1) < 1e-15 &&
         (key.size(2) <= 4 * query.size(3) || call[4].toDouble() > 0);
}

}  // namespace

Tensor viewed_parameter(const Tensor& tensor) {
  const Tensor values = storing(tensor);
  if (!is_mapped(tensor) || !values.requires_grad() || !values.is_view()) {
    return {};
  }
  const Tensor base(values._base());
  return is_trainable(base) ? base : Tensor();
}

std::optional<Tensor> as_shared(const Tensor& tensor) {
  if (!tensor.defined() || !is_mapped(tensor)) {
    return tensor;
  }
  const Tensor parameter = viewed_parameter(tensor);
  const bool is_whole = parameter.defined() && parameter.sizes() == tensor.sizes() &&
                        parameter.strides() == tensor.strides() &&
                        parameter.storage_offset() == storing(tensor).storage_offset();
  return is_whole ? std::optional(parameter) : std::nullopt;
}

bool convolution_rule(const Call& call, const SampleAxis& axis) {
  const bool is_general = call.name().ends_with("convolution");
  const auto affine = affine_at(call, 1);
  if (!affine || call.schema().overload_name() == "out" || (is_general && call[6].toBool())) {
    return false;
  }
  const Tensor input = call.tensor(0);
  const std::int64_t axes = affine->weight.dim() - 2;
  const bool has_batch = input.dim() == axes + 2;
  const bool is_same = call[4].isString() && call[4].toStringRef() == "same";
  conv::Settings settings{
      for_each_axis(call[3], axes),
      call[4].isString() ? std::vector<std::int64_t>(axes) : for_each_axis(call[4], axes),
      for_each_axis(call[5], axes), call[is_general ? 8 : 6].toInt()};
  if (axes < 1 || axes > 3 || (!has_batch && input.dim() != axes + 1) ||
      std::ssize(settings.stride) != axes || std::ssize(settings.padding) != axes ||
      std::ssize(settings.dilation) != axes) {
    return false;
  }
  Tensor all = has_batch ? axis.join(input) : axis.reveal(input);
  if (is_same) {
    all = conv::pad_to_same(all, affine->weight, settings);
  }
  const Tensor output = conv::convolve(all, affine->weight, affine->bias, settings);
  call.give({has_batch ? axis.split(output) : axis.hide(output)});
  return true;
}

bool embedding_rule(const Call& call, const SampleAxis& axis) {
  const auto weight = as_shared(call.tensor(0));
  // vmap would stack the samples' tables, where an id that is too large reads the next one's.
  TORCH_CHECK(weight, "its table is computed in the losses");
  if (!is_trainable(*weight) || weight->dim() != 2 || !call.schema().overload_name().empty()) {
    return false;
  }
  const detail::Table table{*weight, std::max(call[2].toInt(), detail::kNoPadding),
                            call[3].toBool(), call[4].toBool(), /*keep_grad_samples=*/true};
  call.give({axis.hide(detail::look_up(table, axis.reveal(call.tensor(1))))});
  return true;
}

bool embedding_bag_rule(const Call& call, const SampleAxis& axis) {
  const auto weight = as_shared(call.tensor(0));
  const Tensor ids = call.tensor(1);
  const Tensor starts = call.tensor(2);
  const Tensor id_weights = call.tensor(6);
  if (!weight || is_mapped(starts) || ids.dim() != 1 || starts.dim() != 1 || starts.numel() == 0 ||
      call[7].toBool() || (id_weights.defined() && id_weights.sizes() != ids.sizes())) {
    return false;
  }
  // Joined, a bag that left its sample's ids would take in the next one's.
  const Tensor edges = starts.cpu();
  if (edges[0].is_nonzero() || edges.diff().lt(0).any().is_nonzero() ||
      edges[-1].item<std::int64_t>() > ids.size(0)) {
    return false;
  }
  const auto padding = call.values().size() > 8 ? call[8].toOptional<std::int64_t>() : std::nullopt;
  const detail::Table table{*weight, detail::padding_id(*weight, padding), call[3].toBool(),
                            call[5].toBool(), /*keep_grad_samples=*/true};
  const Tensor firsts = at::arange(axis.samples(), starts.options()) * ids.size(0);
  const detail::Bags bags{axis.join(ids), (firsts.unsqueeze(1) + starts).flatten(),
                          id_weights.defined() ? axis.join(id_weights) : Tensor()};
  // The other results serve only the operator's own backward.
  const Tensor unused = starts.new_empty({0});
  call.give(
      {axis.split(detail::look_up(table, bags, static_cast<detail::BagMode>(call[4].toInt()))),
       unused, unused, unused});
  return true;
}

bool layer_norm_rule(const Call& call, const SampleAxis& axis) {
  const auto affine = affine_at(call, 2);
  const std::vector<std::int64_t> sizes = call[1].toIntVector();
  if (!affine || call.tensor(0).dim() < std::ssize(sizes)) {
    return false;
  }
  call.give({axis.hide(norm::over_last_axes(axis.reveal(call.tensor(0)), sizes, affine->weight,
                                            affine->bias, call[4].toDouble()))});
  return true;
}

bool rms_norm_rule(const Call& call, const SampleAxis& axis) {
  const std::vector<std::int64_t> sizes = call[1].toIntVector();
  const Tensor weight = call.tensor(2);
  if (call.tensor(0).dim() < std::ssize(sizes) || (weight.defined() && weight.sizes() != sizes)) {
    return false;
  }
  Tensor output =
      at::rms_norm(axis.reveal(call.tensor(0)), sizes, {}, call[3].toOptional<double>());
  if (weight.defined()) {
    const Tensor scales = detail::with_axes(axis.reveal(weight), output.dim());
    output = output.mul(scales).to(output.scalar_type());
  }
  call.give({axis.hide(output)});
  return true;
}

bool group_norm_rule(const Call& call, const SampleAxis& axis) {
  const auto affine = affine_at(call, 2);
  if (!affine || call.tensor(0).dim() < 2) {
    return false;
  }
  call.give({axis.split(norm::over_groups(axis.join(call.tensor(0)), call[1].toInt(),
                                          affine->weight, affine->bias, call[4].toDouble()))});
  return true;
}

bool instance_norm_rule(const Call& call, const SampleAxis& axis) {
  const auto affine = affine_at(call, 1);
  const Tensor input = call.tensor(0);
  if (!affine || input.dim() < 3 || call.tensor(3).defined() || call.tensor(4).defined() ||
      !call[5].toBool()) {
    return false;
  }
  call.give({axis.split(norm::over_groups(axis.join(input).contiguous(), input.size(1),
                                          affine->weight, affine->bias, call[7].toDouble()))});
  return true;
}

// It has no parameter, but vmap would run the CPU's fused kernel once for each sample.
bool attention_rule(const Call& call, const SampleAxis& axis) {
  const Tensor query = call.tensor(0);
  Tensor mask = call.tensor(3);
  for (const Tensor& operand : {query, call.tensor(1), call.tensor(2)}) {
    if (operand.dim() != 4 || operand.size(0) != query.size(0)) {
      return false;
    }
  }
  if (mask.defined() && mask.dim() > 4) {
    return false;
  }
  if (mask.defined()) {
    mask = detail::with_axes(axis.reveal(mask), 5);
    mask = mask.expand({-1, query.size(0), -1, -1, -1}).flatten(0, 1);
  }
  const std::array operands{axis.join(query), axis.join(call.tensor(1)), axis.join(call.tensor(2))};
  if (suits_own_attention(call)) {
    const auto [queries, keys, values] = operands;
    const auto by_steps = [](const Tensor& heads) { return heads.transpose(1, 2).flatten(2); };
    const Tensor added = mask.defined()
                             ? attention::additive(mask.scalar_type() == at::kBool ? ~mask : mask,
                                                   query.scalar_type())
                             : mask;
    const Tensor output = std::get<0>(attention::attend(
        by_steps(queries), by_steps(keys), by_steps(values), added,
        {query.size(1), call[4].toDouble(), attention::Weights::kNone, /*allow_kernel=*/true}));
    call.give({axis.split(output.unflatten(2, {query.size(1), -1}).transpose(1, 2))});
  } else {
    call.give({axis.split(at::scaled_dot_product_attention(
        operands[0], operands[1], operands[2], detail::if_defined(mask), call[4].toDouble(),
        call[5].toBool(), call[6].toOptional<double>(), call[7].toBool()))});
  }
  return true;
}

// vmap's own rule is written in Python.
bool class_loss_rule(const Call& call, const SampleAxis& axis) {
  const Tensor scores = call.tensor(0);
  const Tensor targets = call.tensor(1);
  const Tensor weights = call.tensor(2);
  if (!call.schema().overload_name().empty() || call[3].toInt() != at::Reduction::None ||
      scores.dim() < 2 || targets.dim() == 0 || targets.size(0) != scores.size(0) ||
      (weights.defined() && (is_mapped(weights) || weights.requires_grad()))) {
    return false;
  }
  call[0] = axis.join(scores);
  call[1] = axis.join(targets);
  call.run();
  call.give({axis.split(call.tensor(0))});
  return true;
}

bool identity_rule(const Call& call, const SampleAxis& /*axis*/) {
  call.give({call.tensor(0).is_same(call.tensor(1))});
  return true;
}

bool constant_rule(const Call& call, const SampleAxis& /*axis*/) {
  if (!call.schema().overload_name().empty() || std::ranges::count(call[1].toIntVector(), 1) > 0) {
    return false;
  }
  call[0] = storing(call.tensor(0));
  call.run();
  return true;
}

bool value_rule(const Call& call, const SampleAxis& axis) {
  const c10::NoGradGuard no_grad;
  Tensor answers = axis.reveal(call.tensor(0));
  if (call.name() == "aten::equal") {
    answers = answers.eq(axis.reveal(call.tensor(1))).unsqueeze(1).flatten(1).all(1);
  }
  if (answers.numel() != axis.samples()) {
    return false;
  }
  answers = answers.flatten();
  const Tensor bytes = answers.clone(at::MemoryFormat::Contiguous).unsqueeze(1).view(at::kByte);
  if (!bytes.equal(bytes[0].expand_as(bytes))) {
    return false;
  }
  const bool is_number = call.schema().returns().front().type()->kind() != c10::TypeKind::BoolType;
  call.give({is_number ? c10::IValue(answers[0].item()) : c10::IValue(answers[0].is_nonzero())});
  return true;
}

}  // namespace dpnn::map
