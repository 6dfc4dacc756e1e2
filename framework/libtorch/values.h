#pragma once

// Converts between LibTorch's values and a trace's.

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "model/trace.h"

namespace perfgate {

/// Whether vmap or grad has put it round another tensor.
bool is_wrapped(const at::Tensor& tensor);
/// Whether a storage and a TensorType describe it fully: not so for sparse or nested tensors.
bool is_plain(const at::Tensor& tensor);
/// The defined tensors among these, those inside lists and tuples too.
std::vector<at::Tensor> tensors_in(c10::ArrayRef<c10::IValue> values);
TensorType type_of(const at::Tensor& tensor, c10::Device device);
/// Throws an Error for an unknown name, or a size that is not that dtype's.
c10::ScalarType dtype_of(const TensorType& type);

/// `add_tensor` gives a tensor's index in the trace, and is called in argument order.
Argument to_argument(const c10::IValue& value,
                     const std::function<std::int64_t(const at::Tensor&)>& add_tensor);
/// For the kinds that hold no tensors.
c10::IValue to_value(const Argument& argument, c10::Device device);

/// About this many elements of a tensor are looked at.
inline constexpr std::int64_t kSampledElements = 65536;

/// Describes a tensor's storage by rough statistics, if it is too large for those to give an
/// element away. Only a wrapped number is exact, for scrub(). The caller fills in `storage` and
/// `tensor`.
Input describe_contents(const at::Tensor& tensor, const TensorType& type);
/// Draws such contents, by default from the generator of the tensor's device. One listed value
/// stands for all.
void fill_contents(const at::Tensor& flat, const Input& input,
                   const std::optional<at::Generator>& generator = std::nullopt);
/// A flat tensor with such contents, the same in every process.
at::Tensor make_contents(const Input& input, c10::ScalarType dtype, c10::Device device);

}  // namespace perfgate
