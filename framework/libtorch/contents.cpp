#include "libtorch/contents.h"

#include <ATen/core/function_schema.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "io/error.h"
#include "io/text.h"
#include "libtorch/dtypes.h"

namespace perfgate {
namespace {

using Values = std::vector<double>;

double elements_of(const TensorType* tensor) { return tensor == nullptr ? 0 : tensor->elements(); }

bool is_mask(const TensorType* tensor) {
  return tensor != nullptr && (tensor->dtype == "bool" || tensor->dtype == "byte");
}

/// How many axes the first `count` of a list of indices stand for. A mask has as many as its own.
std::int64_t indexed_axes(const TypedCall::Operand& indices, std::size_t count) {
  std::int64_t axes = 0;
  for (std::size_t item = 0; item < count; ++item) {
    axes += is_mask(indices.tensors[item]) ? std::ssize(indices.tensors[item]->sizes) : 1;
  }
  return axes;
}

/// How many things the argument's integers choose from, if they are indices.
std::optional<double> index_bound(const TypedCall& call, std::size_t argument, std::size_t item) {
  const std::string& name = call.parameter_name(argument);
  const std::string_view family = call.family();
  const TensorType* const self = call.tensor("self");
  if (name == "indices" && family.find("embedding") != std::string_view::npos) {
    const auto rows = call.integer("num_weights");
    return rows ? static_cast<double>(*rows)
                : size_of(self != nullptr ? self : call.tensor("weight"), 0);
  }
  if (name == "targets" && call.tensor("log_probs") != nullptr) {
    return size_of(call.tensor("log_probs"), -1);
  }
  if (self == nullptr) {
    return std::nullopt;
  }
  if (name == "index") {
    const auto axis = call.integer("dim");
    return axis ? size_of(self, *axis) : self->elements();
  }
  if (name == "target" && family.find("loss") != std::string_view::npos) {
    return size_of(self, self->sizes.size() == 1 ? 0 : 1);
  }
  const TypedCall::Operand& operand = call.operands[argument];
  if (operand.argument->kind == "optional_tensors" && !is_mask(operand.tensors[item])) {
    return size_of(self, indexed_axes(operand, item));
  }
  return std::nullopt;
}

/// How many of the argument's elements are not zero, if the call's shapes depend on that.
std::optional<double> nonzero_count(const TypedCall& call, std::size_t argument, std::size_t item) {
  const std::string& name = call.parameter_name(argument);
  const std::string_view family = call.family();
  const TypedCall::Operand& operand = call.operands[argument];
  const TensorType* const self = call.tensor("self");
  if (name == "self" && family == "nonzero") {
    return size_of(call.output(0), 0);
  }
  if (name == "mask" && (family == "masked_select" || family.starts_with("masked_scatter"))) {
    const TensorType* const source = call.tensor("source");
    const double mask = operand.tensors[item]->elements();
    const double broadcast =
        std::max(mask, elements_of(self != nullptr ? self : call.tensor("grad_output")));
    return std::floor(elements_of(source != nullptr ? source : call.output(0)) * mask / broadcast);
  }
  if (operand.argument->kind == "optional_tensors" && self != nullptr &&
      is_mask(operand.tensors[item])) {
    const TensorType* const values = call.tensor("values");
    const TensorType* const chosen = values != nullptr ? values : call.output(0);
    std::size_t end = operand.tensors.size();
    while (operand.tensors[end - 1] == nullptr) {
      --end;
    }
    const std::int64_t axis = indexed_axes(operand, end) - std::ssize(self->sizes) - 1;
    if (chosen != nullptr && -axis <= std::ssize(chosen->sizes) &&
        (values == nullptr || size_of(values, axis) != 1)) {  // Or one value goes everywhere.
      return size_of(chosen, axis);
    }
  }
  return std::nullopt;
}

/// `count` whole numbers that climb from zero, by `total` in every `steps`.
Values climbing(double count, double total, double steps) {
  Values values(static_cast<std::size_t>(count));
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = std::floor(static_cast<double>(index) * total / std::max(1.0, steps));
  }
  return values;
}

Values shuffled(Values values) {
  std::mt19937_64 generator(values.size());
  std::ranges::shuffle(values, generator);
  return values;
}

/// Empty unless the argument needs more than a range.
Values listed_values(const TypedCall& call, std::size_t argument, std::size_t item, double count) {
  static const std::set<std::string_view> kUnique{"_unique", "_unique2", "unique_consecutive"};
  const std::string& name = call.parameter_name(argument);
  const std::string_view family = call.family();
  const double results = elements_of(call.output(0));
  const auto parts_of = [&](double sum) { return descending(count, std::ceil(sum / count), sum); };
  if (const auto nonzeros = nonzero_count(call, argument, item)) {
    Values values(static_cast<std::size_t>(count));
    std::fill_n(values.begin(), static_cast<std::size_t>(std::min(*nonzeros, count)), 1);
    return shuffled(std::move(values));
  }
  if (family.find("segment_reduce") != std::string_view::npos &&
      (name == "lengths" || name == "offsets")) {
    const double rows = size_of(call.tensor("data"), call.integer("axis").value_or(0));
    return name == "lengths" ? parts_of(rows) : climbing(count, rows, count - 1);
  }
  if (name == "offsets" && call.tensor("indices") != nullptr) {
    const auto last = static_cast<double>(call.integer("include_last_offset").value_or(0));
    const TensorType* const grad = call.tensor("grad");
    return climbing(count, call.tensor("indices")->elements(),
                    grad != nullptr ? size_of(grad, 0) : count - last);
  }
  if (name == "lengths" && family == "_pack_padded_sequence") {
    return descending(count, size_of(call.output(1), 0), size_of(call.output(0), 0));
  }
  if (name == "batch_sizes" && call.tensor("data") != nullptr && call.output(1) != nullptr) {
    // A recurrent layer returns its last state, and unpacking returns each sequence's length.
    const double batch = size_of(call.output(1), call.output(1)->sizes.size() == 1 ? 0 : 1);
    return descending(count, batch, size_of(call.tensor("data"), 0));
  }
  if (name == "repeats" && call.tensor("self") == nullptr) {
    return parts_of(results);
  }
  if (name == "self" && !call.integer("dim") &&
      (kUnique.contains(family) || family == "bincount")) {
    Values values = climbing(count, results, count);
    values.back() = std::max(0.0, results - 1);
    return family == "unique_consecutive" ? values : shuffled(values);
  }
  return {};
}

}  // namespace

std::string_view TypedCall::family() const {
  std::string_view name = schema->name();
  name.remove_prefix(name.find("::") + 2);
  return name.substr(0, name.find_last_not_of('_') + 1);
}

const std::string& TypedCall::parameter_name(std::size_t index) const {
  return schema->arguments()[index].name();
}

const Argument* TypedCall::argument(std::string_view name) const {
  const auto index = schema->argumentIndexWithName(name);
  return index ? operands[*index].argument : nullptr;
}

const TensorType* TypedCall::tensor(std::string_view name) const {
  const auto index = schema->argumentIndexWithName(name);
  const bool one =
      index && operands[*index].argument->kind == "tensor" && !operands[*index].tensors.empty();
  return one ? operands[*index].tensors.front() : nullptr;
}

std::optional<std::int64_t> TypedCall::integer(std::string_view name) const {
  const Argument* const found = argument(name);
  return found == nullptr || found->holds_tensors() ? std::nullopt
                                                    : parse_number<std::int64_t>(found->value);
}

const TensorType* TypedCall::output(std::size_t index) const {
  return index < outputs.size() ? outputs[index] : nullptr;
}

TypedCall look_up(const Trace& trace, const Call& call) {
  const auto types = [&](const std::vector<std::int64_t>& indices) {
    std::vector<const TensorType*> tensors(indices.size());
    std::ranges::transform(indices, tensors.begin(), [&](std::int64_t index) {
      return index == kNoTensor ? nullptr : &trace.tensors[index];
    });
    return tensors;
  };
  TypedCall typed{.schema = replayable_operator(call).schema, .outputs = types(call.outputs)};
  for (const Argument& argument : call.args) {
    typed.operands.push_back({&argument});
    if (argument.holds_tensors()) {
      typed.operands.back().tensors = types(argument.integers());
    }
  }
  return typed;
}

double size_of(const TensorType* tensor, std::int64_t axis) {
  const std::int64_t rank = tensor == nullptr ? 0 : std::ssize(tensor->sizes);
  axis += axis < 0 ? rank : 0;
  return axis < 0 || axis >= rank ? 0 : static_cast<double>(tensor->sizes[axis]);
}

bool is_integer(const TensorType& type) {
  const Dtype* const dtype = find_stored_dtype(type.dtype);
  return dtype != nullptr && dtype->integral && type.dtype != "bool";
}

std::vector<double> descending(double count, double first, double sum) {
  Values values{first};
  for (double rest = sum - first; static_cast<double>(values.size()) < count;
       rest -= values.back()) {
    values.push_back(std::ceil(rest / (count - static_cast<double>(values.size()))));
  }
  return values;
}

Input plain_contents(const TensorType& type) {
  Input contents;
  if (is_integer(type)) {
    return contents;
  }
  contents.high = 1;
  if (type.dtype != "bool" && type.sizes.size() < 2) {
    contents.low = 0.5;
  } else if (type.dtype != "bool" && type.elements() > 0) {
    contents.high = std::min(1.0, 2 * static_cast<double>(type.sizes.front()) / type.elements());
  }
  return contents;
}

std::optional<Input> required_contents(const TypedCall& call, std::size_t argument,
                                       std::size_t item, double max_listed) {
  static const std::set<std::string_view> kDivisions{"div", "floor_divide", "remainder", "fmod"};
  const TensorType* const tensor = call.operands[argument].tensors[item];
  if (tensor == nullptr || tensor->number) {
    return std::nullopt;
  }
  Input contents;
  if (const double count = tensor->elements(); count > 0 && count <= max_listed) {
    contents.values = listed_values(call, argument, item, count);
  }
  if (!contents.values.empty()) {
    return contents;
  }
  if (!is_integer(*tensor)) {
    return std::nullopt;
  }
  const std::string& name = call.parameter_name(argument);
  if ((name == "other" && kDivisions.contains(call.family())) || name.ends_with("pivots")) {
    contents.low = contents.high = 1;
    return contents;
  }
  if (const auto bound = index_bound(call, argument, item)) {
    const double widest = std::exp2(static_cast<double>(8 * tensor->item_bytes - 1));
    contents.high = std::max(1.0, std::min({*bound, widest, 0x1p53})) - 1;
    return contents;
  }
  return std::nullopt;
}

}  // namespace perfgate
