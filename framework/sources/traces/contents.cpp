#include "sources/traces/contents.h"

#include <algorithm>

namespace perfgate::replay {
namespace {

/// Longer lists of offsets or lengths are zeros.
constexpr double kMaxListed = 1 << 20;

TypedCall with_types(const BoundNode& call) {
  const auto type = [](const TracedTensor& tensor) {
    return tensor.has_data() ? &tensor.type : nullptr;
  };
  TypedCall typed{.schema = call.overload->schema};
  for (const TracedValue& value : call.values) {
    typed.operands.push_back({&value.argument});
    if (value.argument.kind != "tensors") {  // These may be many, and none is an index.
      std::ranges::transform(value.tensors, std::back_inserter(typed.operands.back().tensors),
                             type);
    }
  }
  for (const TracedValue& value : call.node->outputs) {
    typed.outputs.push_back(value.tensors.empty() ? nullptr : type(value.tensors.front()));
  }
  return typed;
}

}  // namespace

Input integer_contents(const BoundNode& call, std::size_t argument, std::size_t item) {
  const TracedValue& value = call.values[argument];
  if (value.argument.kind == "tensors") {
    return {};
  }
  Input contents =
      required_contents(with_types(call), argument, item, kMaxListed).value_or(Input{});
  if (const auto& range = value.tensors[item].range; range && contents.low == 0) {
    contents.high = std::clamp(static_cast<double>(range->second), 0.0, contents.high);
    contents.low = std::clamp(static_cast<double>(range->first), 0.0, contents.high);
  }
  return contents;
}

void narrow_contents(Input& contents, const Input& other_use) {
  contents.high = std::min(contents.high, other_use.high);
  contents.low = std::min(std::max(contents.low, other_use.low), contents.high);
  if (contents.values.empty()) {
    contents.values = other_use.values;
  }
}

}  // namespace perfgate::replay
