#include "libtorch/values.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <cmath>

#include "io/error.h"
#include "io/text.h"
#include "libtorch/contents.h"

namespace perfgate {
namespace {

/// Nothing is kept of the contents of smaller tensors.
constexpr std::int64_t kLeastFloats = 32;
constexpr std::int64_t kLeastIntegers = 512;
/// Large inputs repeat one block of random values, which is much quicker to make.
constexpr std::int64_t kRandomBlock = 16381;

template <class Number>
Number parse_or_throw(std::string_view text) {
  const auto number = parse_number<Number>(text);
  if (!number) {
    throw Error(fmt::format("\"{}\" is not a number", one_line(text)));
  }
  return *number;
}

std::string list_text(const c10::IValue& list, const auto& text_of) {
  std::vector<std::string> items;
  for (const c10::IValue& item : list.toListRef()) {
    items.push_back(fmt::to_string(text_of(item)));
  }
  return join(items, ",");
}

void append_tensors(c10::ArrayRef<c10::IValue> values, std::vector<at::Tensor>& tensors) {
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) {
      tensors.push_back(value.toTensor());
    } else if (value.isList()) {
      append_tensors(value.toListRef(), tensors);
    } else if (value.isTuple()) {
      append_tensors(value.toTupleRef().elements().asArrayRef(), tensors);
    }
  }
}

std::vector<double> sample_of(const at::Tensor& tensor) {
  const std::int64_t step = (tensor.numel() / kSampledElements) | 1;  // Odd, to meet every column.
  const at::Tensor values =
      tensor.reshape(-1).slice(0, 0, tensor.numel(), step).to(at::kCPU, at::kDouble).contiguous();
  return {values.const_data_ptr<double>(), values.const_data_ptr<double>() + values.numel()};
}

/// The nearest power of two, so that another draw of the same data gives the same trace.
double coarse(double value) {
  // A mask may hold the lowest float, which must not round to infinity.
  return std::exp2(std::min(std::round(std::log2(value)), 127.0));
}

/// Their signs and order of magnitude, so that a deep replay neither overflows nor dies away.
void describe_floats(std::vector<double> values, Input& input) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  const auto [least, most] =
      values.empty() ? std::ranges::minmax({0.0}) : std::ranges::minmax(values);
  const double largest = std::max(-least, most);
  double squares = 0;
  for (const double value : values) {
    squares += (value / largest) * (value / largest);
  }
  const double typical = largest * std::sqrt(squares / static_cast<double>(values.size()));
  const double size = largest > 0 ? std::min(2 * coarse(typical), coarse(largest)) : 0;
  input.low = least < 0 ? -size : 0;
  input.high = most > 0 ? size : 0;
  if (least >= size / 2) {
    input.low = size / 2;
  }
}

void describe_integers(std::vector<double> values, Input& input) {
  input.sorted = std::ranges::is_sorted(values);
  std::ranges::sort(values);
  const auto distinct = std::ranges::unique(values).begin() - values.begin();
  // Rounded down, so that made-up indices are valid wherever the real ones were, and not at a power
  // of two, where counts often are.
  for (input.distinct = 1; 6 * input.distinct <= distinct;) {
    input.distinct *= 4;
  }
}

}  // namespace

bool is_wrapped(const at::Tensor& tensor) {
  return tensor.key_set().has_any(c10::DispatchKeySet(
      {c10::DispatchKey::FuncTorchBatched, c10::DispatchKey::FuncTorchGradWrapper}));
}

bool is_plain(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && (tensor.is_cpu() || tensor.is_cuda()) &&
         !tensor.is_nested() && !tensor.is_quantized() && !tensor.is_conj() && !tensor.is_neg() &&
         !tensor._is_zerotensor() && !is_wrapped(tensor) && tensor.has_storage();
}

std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values) {
  std::vector<at::Tensor> tensors;
  append_tensors(values, tensors);
  return tensors;
}

TensorType type_of(const at::Tensor& tensor, c10::Device device) {
  TensorType type;
  type.dtype = c10::toString(tensor.scalar_type());
  type.dtype.front() = static_cast<char>(std::tolower(type.dtype.front()));
  type.item_bytes = static_cast<std::int64_t>(tensor.dtype().itemsize());
  if (!tensor.is_nested()) {
    type.sizes = tensor.sizes().vec();
  }
  // A sparse tensor's size says nothing of its bytes, and zero strides count as none.
  type.strides =
      is_plain(tensor) ? tensor.strides().vec() : std::vector<std::int64_t>(type.sizes.size());
  type.on_host = tensor.is_cpu() && !device.is_cpu();
  type.number = tensor.unsafeGetTensorImpl()->is_wrapped_number();
  return type;
}

c10::ScalarType dtype_of(const TensorType& type) {
  std::string name = type.dtype + " ";
  name.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(name.front())));
  for (int index = 0; index < static_cast<int>(c10::ScalarType::Undefined); ++index) {
    const auto dtype = static_cast<c10::ScalarType>(index);
    if (name == fmt::format("{} ", c10::toString(dtype)) &&
        std::cmp_equal(c10::elementSize(dtype), type.item_bytes)) {
      return dtype;
    }
  }
  throw Error(fmt::format("no dtype \"{}\" has {} bytes", one_line(type.dtype), type.item_bytes));
}

Argument to_argument(const c10::IValue& value,
                     const std::function<std::int64_t(const at::Tensor&)>& add_tensor) {
  const auto tensor_index = [&](const c10::IValue& item) {
    return item.isTensor() && item.toTensor().defined() ? add_tensor(item.toTensor()) : kNoTensor;
  };
  const auto integer = [](const c10::IValue& item) {
    return item.isBool() ? std::int64_t{item.toBool()} : item.toSymInt().expect_int();
  };
  const auto real = [](const c10::IValue& item) { return format_exact(item.toDouble()); };
  if (value.isNone() || value.isGenerator()) {
    return {"none", ""};
  }
  if (value.isTensor()) {
    return {"tensor", fmt::to_string(tensor_index(value))};
  }
  if (value.isBool() || value.isInt()) {
    return {value.isBool() ? "bool" : "int", fmt::to_string(integer(value))};
  }
  if (value.isDouble()) {
    return {"float", real(value)};
  }
  if (value.isString()) {
    return {"str", value.toStringRef()};
  }
  if (value.isDevice()) {
    return {"device", c10::DeviceTypeName(value.toDevice().type(), /*lower_case=*/true)};
  }
  if (value.isTensorList() || value.isOptionalTensorList()) {
    return {value.isTensorList() ? "tensors" : "optional_tensors", list_text(value, tensor_index)};
  }
  if (value.isIntList() || value.isSymIntList() || value.isBoolList()) {
    return {value.isBoolList() ? "bools" : "ints", list_text(value, integer)};
  }
  return value.isDoubleList() ? Argument{"floats", list_text(value, real)} : Argument{"other", ""};
}

c10::IValue to_value(const Argument& argument, c10::Device device) {
  const auto& [kind, text] = argument;
  if (kind == "none") {
    return {};
  }
  if (kind == "bool") {
    return text == "1";
  }
  if (kind == "int") {
    return parse_or_throw<std::int64_t>(text);
  }
  if (kind == "float") {
    return parse_or_throw<double>(text);
  }
  if (kind == "str") {
    return text;
  }
  if (kind == "device") {
    return text == "cpu" ? c10::Device(c10::kCPU) : device;
  }
  if (kind == "ints") {
    return argument.integers();
  }
  if (kind == "bools") {
    c10::List<bool> flags;
    for (const std::int64_t flag : argument.integers()) {
      flags.push_back(flag != 0);
    }
    return flags;
  }
  if (kind == "floats") {
    c10::List<double> numbers;
    for (const std::string_view piece : split(text, ',')) {
      numbers.push_back(parse_or_throw<double>(piece));
    }
    return numbers;
  }
  if (kind == "scalars") {
    c10::impl::GenericList numbers(c10::NumberType::get());
    for (const std::string_view piece : split(text, ',')) {
      const auto whole = parse_number<std::int64_t>(piece);
      numbers.push_back(whole ? c10::IValue(*whole) : c10::IValue(parse_or_throw<double>(piece)));
    }
    return numbers;
  }
  throw Error(fmt::format("an argument of kind \"{}\" cannot be replayed", one_line(kind)));
}

Input describe_contents(const at::Tensor& tensor, const TensorType& type) {
  Input input = plain_contents(type);
  input.elements = static_cast<std::int64_t>(tensor.storage().nbytes() / tensor.dtype().itemsize());
  input.pinned = tensor.is_cpu() && tensor.is_pinned();
  if (type.number) {
    const double number = tensor.is_complex() ? 1 : tensor.item<double>();
    input.low = input.high = std::isfinite(number) ? number : 1;
  } else if (is_integer(type) && input.elements >= kLeastIntegers) {
    // Later steps may index with other parts of an integer storage.
    describe_integers(sample_of(at::empty({0}, tensor.options()).set_(tensor.storage())), input);
  } else if (tensor.is_floating_point() && input.elements >= kLeastFloats) {
    const bool enough = std::min(type.elements(), type.extent()) >= kLeastFloats;
    describe_floats(
        sample_of(enough ? tensor : at::empty({0}, tensor.options()).set_(tensor.storage())),
        input);
  }
  return input;
}

void fill_contents(const at::Tensor& flat, const Input& input,
                   const std::optional<at::Generator>& generator) {
  const double high = input.distinct > 0 ? static_cast<double>(input.distinct - 1) : input.high;
  const auto whole = [](double bound) {
    return static_cast<std::int64_t>(std::clamp(bound, -0x1p62, 0x1p62));
  };
  if (!input.values.empty()) {
    flat.copy_(at::tensor(input.values, at::kDouble));
    return;
  }
  if (c10::isIntegralType(flat.scalar_type(), /*includeBool=*/true)) {
    flat.random_(whole(input.low), whole(high) + 1, generator);
  } else {
    flat.uniform_(input.low, high, generator);
  }
  if (input.sorted) {
    flat.copy_(std::get<0>(flat.sort()));
    flat.slice(0, 0, 1).fill_(input.low);  // Offsets start where the case's did.
  }
}

at::Tensor make_contents(const Input& input, c10::ScalarType dtype, c10::Device device) {
  const bool integral = c10::isIntegralType(dtype, /*includeBool=*/true);
  // Indices that repeated would touch less memory than the case's did.
  const bool whole = integral && (input.distinct > 1 || input.high > input.low);
  const std::int64_t drawn = whole ? input.elements : std::min(input.elements, kRandomBlock);
  // Not every dtype can be drawn, and the case's own generator must not move.
  at::Tensor block = at::empty({input.values.empty() ? drawn : std::ssize(input.values)},
                               integral ? at::kLong : at::kDouble);
  fill_contents(block, input, at::detail::createCPUGenerator(input.storage));
  block = block.to(device, dtype);
  at::Tensor contents = at::empty({input.elements}, block.options());
  if (input.pinned && device.is_cpu() && at::hasCUDA()) {
    contents = contents.pin_memory();
  }
  for (std::int64_t start = 0; start < input.elements; start += block.numel()) {
    const std::int64_t length = std::min(block.numel(), input.elements - start);
    contents.narrow(0, start, length).copy_(block.narrow(0, 0, length));
  }
  return contents;
}

}  // namespace perfgate
