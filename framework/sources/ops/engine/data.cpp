#include "sources/ops/engine/data.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>

#include "io/text.h"
#include "libtorch/dtypes.h"
#include "libtorch/runtime.h"
#include "libtorch/values.h"
#include "sources/ops/config/tensor_spec.h"

namespace perfgate::ops {
namespace {

using Kind = Value::Kind;

constexpr double kDefaultIntegerBound = 10;

/// For a tensor's elements, or a number with a range.
Input contents_of(const Value& value, const Dtype& dtype) {
  const auto usual = dtype.integral ? std::pair(std::max(dtype.lowest, -kDefaultIntegerBound),
                                                std::min(dtype.highest, kDefaultIntegerBound - 1))
                                    : std::pair(0.0, 1.0);
  Input contents;
  std::tie(contents.low, contents.high) = value.range.value_or(usual);
  for (const Value& item : value.items) {
    contents.values.push_back(item.kind == Kind::kFloat ? item.real
                                                        : static_cast<double>(item.integer));
  }
  return contents;
}

at::Tensor make_tensor(const Value& tensor, const DataContext& context) {
  const c10::Device device = tensor.device.empty() ? context.device : parse_device(tensor.device);
  if (const std::string fault = tensor_fault(tensor); !fault.empty()) {
    throw Error(fault);
  }
  if (context.rehearsal) {
    return make_placeholder();
  }
  if (storage_bytes(tensor) >= 0x1p62) {
    throw Error("no device holds a tensor of " + format_bytes(storage_bytes(tensor)));
  }
  const Dtype& dtype = *find_dtype(tensor.dtype);
  const at::Tensor storage = at::empty(
      {static_cast<std::int64_t>(storage_elements(tensor))},
      at::TensorOptions().dtype(static_cast<c10::ScalarType>(dtype.scalar_type)).device(device));
  if (tensor.step) {
    storage.copy_(at::arange(storage.numel(), at::kDouble).mul_(*tensor.step));
  } else {
    fill_contents(storage, contents_of(tensor, dtype));
  }
  const at::Tensor view = tensor.strides.empty() ? storage.view(tensor.shape)
                                                 : storage.as_strided(tensor.shape, tensor.strides);
  // Unlike detach(), this gives a tensor that autograd does not know as a view.
  return view.variable_data().set_requires_grad(tensor.requires_grad && !dtype.integral);
}

c10::IValue draw_number(const Value& value, bool rehearsal) {
  const Dtype& dtype = *find_dtype(value.kind == Kind::kFloat ? "double" : "long");
  const at::Tensor number = at::empty({1}, static_cast<c10::ScalarType>(dtype.scalar_type));
  if (rehearsal) {
    number.fill_(value.range->first);
  } else {
    fill_contents(number, contents_of(value, dtype));
  }
  return number.item();
}

c10::IValue make_value(const Value& value, const DataContext& context) {
  switch (value.kind) {
    case Kind::kNone:
      return {};
    case Kind::kBool:
      return value.integer != 0;
    case Kind::kInt:
      return value.range ? draw_number(value, context.rehearsal) : value.integer;
    case Kind::kFloat:
      return value.range ? draw_number(value, context.rehearsal) : value.real;
    case Kind::kString:
      return value.text;
    case Kind::kDevice:
      return parse_device(value.text);
    case Kind::kTensor:
      return make_tensor(value, context);
    case Kind::kList: {
      c10::impl::GenericList list(c10::AnyType::get());
      for (const Value& item : value.items) {
        list.push_back(make_value(item, context));
      }
      return list;
    }
    default:
      if (!context.resolve) {
        throw Error("only a step of a sequence can refer to an input or an output");
      }
      return context.resolve(value);
  }
}

}  // namespace

Arguments make_arguments(const Spec& spec, const DataContext& context) {
  Arguments arguments;
  for (const Value& value : spec.args) {
    arguments.args.push_back(make_value(value, context));
  }
  for (const auto& [keyword, value] : spec.kwargs) {
    arguments.kwargs[keyword] = make_value(value, context);
  }
  return arguments;
}

Arguments generate_data(const Spec& spec, c10::Device device) {
  return make_arguments(spec, {device, false, nullptr});
}

at::Tensor make_placeholder() { return at::empty({0}); }

}  // namespace perfgate::ops
