#include "sources/traces/binding.h"

#include <algorithm>

#include "io/error.h"
#include "io/text.h"
#include "libtorch/binder.h"
#include "libtorch/values.h"

namespace perfgate::replay {
namespace {

using Names = std::vector<std::string_view>;

/// The schema's argument names. Commas within brackets or quotes belong to a type or a default.
Names argument_names(std::string_view schema) {
  Names names;
  std::size_t start = schema.find('(') + 1;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = start; at < schema.size() && depth >= 0; ++at) {
    const char letter = schema[at];
    quoted ^= letter == '"';
    if (quoted) {
      continue;
    }
    depth += static_cast<int>(letter == '(' || letter == '[') -
             static_cast<int>(letter == ')' || letter == ']');
    if (depth < 0 || (depth == 0 && letter == ',')) {
      std::string_view declaration = schema.substr(start, at - start);
      declaration = declaration.substr(0, declaration.find('='));
      const std::string_view name = declaration.substr(declaration.rfind(' ') + 1);
      if (!name.empty() && name != "*") {
        names.push_back(name);
      }
      start = at + 1;
    }
  }
  return names;
}

std::int64_t no_tensor(const at::Tensor& /*tensor*/) { return kNoTensor; }

/// Only the type of a tensor, a device or a string matters: a trace never names a dtype or a device
/// by a string, and the binder would start CUDA to look for one.
c10::IValue to_bindable(const TracedValue& value) {
  const std::string& kind = value.argument.kind;
  if (kind == "tensors" || kind == "list") {
    return std::vector<at::Tensor>(value.tensors.size());
  }
  if (kind == "tensor") {
    return at::Tensor();
  }
  return kind == "str" ? "" : to_value(value.argument, c10::kCPU);
}

Argument from_bound(const c10::IValue& value, const Argument& traced) {
  const auto is_list_of = [&](c10::TypeKind kind) {
    return value.isList() && value.toList().elementType()->kind() == kind;
  };
  if (is_list_of(c10::TypeKind::NumberType)) {
    return {"scalars", traced.value};
  }
  if (is_list_of(c10::TypeKind::OptionalType)) {
    return {"optional_tensors", ""};
  }
  return value.isString() || value.isDevice() ? traced : to_argument(value, no_tensor);
}

TracedValue convert(TracedValue value, const c10::Argument& parameter) {
  Argument& argument = value.argument;
  if (argument.kind == "other") {
    throw Error("the trace does not hold the value of its argument " + parameter.name());
  }
  const auto bound = bind_argument(to_bindable(value), parameter);
  const Argument converted = bound ? from_bound(*bound, argument) : Argument{"other", ""};
  if (converted.kind == "other") {
    throw Error(fmt::format("its argument {} is of type {} in this LibTorch, but {} in the trace",
                            parameter.name(), parameter.real_type()->str(), argument.kind));
  }
  argument = converted;
  if (parameter.name() == "pin_memory" && argument.kind == "bool") {
    argument.value = "0";  // Pinning needs the accelerator that the trace was made with.
  }
  if (argument.kind == "device" && argument.value == "meta") {
    throw Error("it runs on the meta device");
  }
  for (const TracedTensor& tensor : value.tensors) {
    if (tensor.home != TracedTensor::Home::kUndefined && !tensor.has_data()) {
      throw Error(tensor.type.item_bytes == 0
                      ? "it takes a tensor of dtype " + tensor.type.dtype.substr(0, 40)
                      : "it takes a sparse, symbolic or meta tensor");
    }
  }
  return value;
}

void look_up_types(BoundNode& call) {
  const auto type = [](const TracedTensor& tensor) {
    return tensor.has_data() ? &tensor.type : nullptr;
  };
  for (const TracedValue& value : call.values) {
    call.operands.push_back({&value.argument});
    std::ranges::transform(value.tensors, std::back_inserter(call.operands.back().tensors), type);
  }
  for (const TracedValue& value : call.node->outputs) {
    call.outputs.push_back(value.tensors.empty() ? nullptr : type(value.tensors.front()));
  }
}

BoundNode fit(const Node& node, const Names& names, const Overload& overload, bool same_overload) {
  const std::vector<c10::Argument>& parameters = overload.schema->arguments();
  BoundNode binding{{overload.schema}, &node, &overload};
  std::vector<bool> used(names.size());
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const c10::Argument& parameter = parameters[index];
    std::size_t source = std::ranges::find(names, parameter.name()) - names.begin();
    const bool renamed = source == names.size() && same_overload &&
                         names.size() == parameters.size() &&
                         !overload.schema->argumentIndexWithName(names[index]);
    source = renamed ? index : source;
    if (source < names.size()) {
      used[source] = true;
      binding.values.push_back(convert(node.inputs[source], parameter));
    } else if (const auto& fallback = parameter.default_value()) {
      binding.values.push_back({to_argument(*fallback, no_tensor)});
    } else {
      throw Error(fmt::format("it needs the argument {} in this LibTorch", parameter.name()));
    }
  }
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (!used[index] && node.inputs[index].argument.kind != "none") {
      throw Error(
          fmt::format("it has no argument {} in this LibTorch", names[index].substr(0, 40)));
    }
  }
  look_up_types(binding);
  return binding;
}

}  // namespace

std::string traced_name(const Node& node) {
  return node.schema.empty() ? node.name : node.schema.substr(0, node.schema.find('('));
}

BoundNode bind_node(const Node& node) {
  const std::string op = traced_name(node);
  const std::string space = op.substr(0, op.find("::"));
  if (node.kind == Node::Kind::kTriton) {
    throw Error("a Triton kernel");
  }
  if (node.kind == Node::Kind::kCollective || space.find("c10d") != std::string::npos) {
    throw Error("a collective, which needs the other ranks");
  }
  if (!may_replay(op)) {
    throw Error(space == "aten" ? "it does more than compute" : "a custom operator");
  }
  const Names names = argument_names(node.schema);
  if (names.size() != node.inputs.size()) {
    throw Error(fmt::format("the trace has {} values for its {} arguments", node.inputs.size(),
                            names.size()));
  }
  const std::vector<Overload>& overloads = find_overloads(op.substr(0, op.find('.')));
  const auto same = std::ranges::find(overloads, op, &Overload::name);
  if (same != overloads.end()) {
    return fit(node, names, *same, true);
  }
  for (const Overload& other : overloads) {
    try {
      return fit(node, names, other, false);
    } catch (const Error&) {
      continue;
    }
  }
  throw Error("this LibTorch has no such operator");
}

}  // namespace perfgate::replay
