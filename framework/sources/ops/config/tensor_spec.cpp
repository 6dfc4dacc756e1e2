#include "sources/ops/config/tensor_spec.h"

#include <algorithm>
#include <cmath>

#include "io/text.h"
#include "libtorch/dtypes.h"
#include "model/trace.h"

namespace perfgate::ops {
namespace {

std::string content_fault(const Value& tensor, const Dtype& dtype) {
  if (std::ranges::count(
          std::vector{tensor.range.has_value(), tensor.step.has_value(), !tensor.items.empty()},
          true) > 1) {
    return "a tensor takes only one of value, value_range and step";
  }
  if (tensor.range && dtype.integral) {
    const auto [low, high] = *tensor.range;
    if (low < dtype.lowest || high > dtype.highest || low != std::trunc(low) ||
        high != std::trunc(high)) {
      return fmt::format("the value_range of a tensor of {} must be whole numbers from {} to {}",
                         dtype.name, format_exact(dtype.lowest), format_exact(dtype.highest));
    }
  }
  if (!std::ranges::all_of(tensor.items, [](const Value& element) {
        return element.kind == Value::Kind::kInt || element.kind == Value::Kind::kFloat ||
               element.kind == Value::Kind::kBool;
      })) {
    return "a tensor's value must be a number, or a flat list of numbers";
  }
  if (tensor.items.size() > 1 &&
      static_cast<double>(tensor.items.size()) != storage_elements(tensor)) {
    return fmt::format("the value has {} elements, but the tensor has {}", tensor.items.size(),
                       storage_elements(tensor));
  }
  return "";
}

}  // namespace

std::string tensor_fault(const Value& tensor) {
  const auto negative = [](std::int64_t size) { return size < 0; };
  const Dtype* const dtype = find_dtype(tensor.dtype);
  if (dtype == nullptr) {
    return fmt::format("the dtype \"{}\" is none of {}", one_line(tensor.dtype), dtype_names());
  }
  if (std::ranges::any_of(tensor.shape, negative)) {
    return fmt::format("the shape [{}] has a negative size", join(tensor.shape, ", "));
  }
  if (std::ranges::any_of(tensor.strides, negative) ||
      (!tensor.strides.empty() && tensor.strides.size() != tensor.shape.size())) {
    return fmt::format("the strides [{}] must be {} numbers, none of them negative",
                       join(tensor.strides, ", "), tensor.shape.size());
  }
  return content_fault(tensor, *dtype);
}

double storage_elements(const Value& tensor) {
  const TensorType type{"", 1, tensor.shape, tensor.strides};
  return tensor.strides.empty() ? type.elements() : type.extent();
}

double storage_bytes(const Value& tensor) {
  return storage_elements(tensor) * find_dtype(tensor.dtype)->bytes;
}

}  // namespace perfgate::ops
