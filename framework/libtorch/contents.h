#pragma once

// What to put in a tensor, since a trace holds no values. These fill in only the part of an Input
// that describes contents.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "libtorch/operators.h"
#include "model/trace.h"

namespace perfgate {

/// A call with its tensors looked up, and its arguments by name. An undefined tensor is null.
struct TypedCall {
  struct Operand {
    const Argument* argument;
    std::vector<const TensorType*> tensors{};
  };

  const c10::FunctionSchema* schema = nullptr;
  std::vector<Operand> operands{};  ///< One for each parameter.
  std::vector<const TensorType*> outputs{};

  /// "add" for aten::add_.Tensor.
  [[nodiscard]] std::string_view family() const;
  [[nodiscard]] const std::string& parameter_name(std::size_t index) const;
  /// These give nothing if there is no such parameter or output, or it holds anything else.
  [[nodiscard]] const Argument* argument(std::string_view name) const;
  [[nodiscard]] const TensorType* tensor(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name) const;
  [[nodiscard]] const TensorType* output(std::size_t index) const;
};

/// It points into `trace` and `call`. Throws an Error unless the call fits an operator.
TypedCall look_up(const Trace& trace, const Call& call);

/// Zero if there is no such tensor or axis. A negative axis counts from the end.
double size_of(const TensorType* tensor, std::int64_t axis);

/// Whether it can be an index, which bool cannot.
bool is_integer(const TensorType& type);

/// `count` numbers that start at `first`, never rise, and add up to `sum`.
std::vector<double> descending(double count, double first, double sum);

/// Floats are positive, so that roots and logarithms are defined, and a matrix's rows sum to about
/// one, so that a deep network reaches neither infinity nor denormals. Integers are zero.
Input plain_contents(const TensorType& type);

/// What tensor number `item` of an argument must hold for the call to run and give results of the
/// traced shapes: indices over all that they index, ascending offsets, the lengths of a packed
/// batch, a mask with the right count. Nothing if any contents will do, or if more than
/// `max_listed` values would have to be listed.
std::optional<Input> required_contents(const TypedCall& call, std::size_t argument,
                                       std::size_t item, double max_listed);

}  // namespace perfgate
