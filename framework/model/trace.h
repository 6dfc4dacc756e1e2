#pragma once

// One step's operators with their data flow: enough to count the work, and to run it again.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/rule.h"

namespace perfgate {

/// Stands for an undefined tensor where an index into Trace::tensors is expected.
inline constexpr std::int64_t kNoTensor = -1;

/// A tensor apart from its storage.
struct TensorType {
  std::string dtype;
  std::int64_t item_bytes = 1;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  bool on_host = false;  ///< On the CPU in a CUDA case.
  bool number = false;   ///< A C++ number that LibTorch wrapped; it promotes differently.

  [[nodiscard]] double elements() const;
  /// How many elements of its storage it reaches over.
  [[nodiscard]] double extent() const;

  void validate() const;
  auto operator<=>(const TensorType&) const = default;
  static void fields(auto& self, auto& field) {
    field("dtype", self.dtype);
    field("item_bytes", self.item_bytes, Rule::kPositive);
    field("sizes", self.sizes, Rule::kNonNegative);
    field("strides", self.strides, Rule::kNonNegative);
    field.sparse("on_host", self.on_host);
    field.sparse("number", self.number);
  }
};

/// Saturates where the sizes are beyond any tensor.
std::vector<std::int64_t> contiguous_strides(const std::vector<std::int64_t>& sizes);

/// An operator's argument, stored as "kind:value", such as "ints:3,3" or "tensor:7".
struct Argument {
  /// none, bool, int, float, str, device, tensor, or a list: bools, ints, floats, scalars,
  /// tensors, optional_tensors. `other` is anything that cannot be stored.
  std::string kind;
  std::string value;

  /// For the integer and tensor kinds. A tensor is an index into Trace::tensors.
  [[nodiscard]] std::vector<std::int64_t> integers() const;
  [[nodiscard]] bool holds_tensors() const { return kind.find("tensor") != std::string::npos; }
  auto operator<=>(const Argument&) const = default;
};
std::string to_text(const Argument& argument);
void from_text(std::string_view text, Argument& argument);

/// A distinct operator call. Many steps may share one.
struct Call {
  std::string op;  ///< With its overload: "aten::add.Tensor".
  std::vector<Argument> args;
  std::vector<std::int64_t> outputs;  ///< Indices into Trace::tensors.
  bool view = false;                  ///< It touches no data.
  bool grad_mode = false;
  bool opaque = false;  ///< It counts as work, but is not replayed.
  /// It ran beside the step's own thread, or in a parallel region. It is opaque, too.
  bool helper_thread = false;

  /// The defined tensors among the arguments, in order, as indices into Trace::tensors.
  [[nodiscard]] std::vector<std::int64_t> inputs() const;
  /// Whether it gives a tensor with nothing in it.
  [[nodiscard]] bool allocates_only() const {
    return op.starts_with("aten::empty") || op.starts_with("aten::new_empty");
  }

  auto operator<=>(const Call&) const = default;
  static void fields(auto& self, auto& field) {
    field("op", self.op);
    field("args", self.args);
    field.sparse("outputs", self.outputs);
    field.sparse("view", self.view);
    field.sparse("grad_mode", self.grad_mode);
    field.sparse("opaque", self.opaque);
    field.sparse("helper_thread", self.helper_thread);
  }
};

/// Where a tensor's data is.
struct Place {
  std::int64_t storage = 0;
  std::int64_t offset = 0;  ///< In elements.
  bool operator==(const Place&) const = default;
};

/// One execution of a call, stored as "call inputs > outputs ! freed", such as "4 0 3@64 > 7 ! 3".
/// There is a place for each defined tensor, unless the call is opaque.
struct Step {
  std::int64_t call = 0;
  std::vector<Place> inputs;
  std::vector<Place> outputs;
  std::vector<std::int64_t> freed;  ///< Storages that are gone before the next step.
  bool operator==(const Step&) const = default;
};
std::string to_text(const Step& step);
void from_text(std::string_view text, Step& step);

/// A storage that no replayed step makes, such as a parameter, and what to fill it with.
struct Input {
  std::int64_t storage = 0;
  std::int64_t tensor = 0;  ///< Gives the dtype and the device.
  std::int64_t elements = 0;
  double low = 0;
  double high = 0;
  bool sorted = false;
  /// The whole contents. Only older baselines store any.
  std::vector<double> values;
  /// If not zero, an integer input has about this many different values, from zero up.
  std::int64_t distinct = 0;
  bool pinned = false;

  bool operator==(const Input&) const = default;
  static void fields(auto& self, auto& field) {
    field("storage", self.storage, Rule::kNonNegative);
    field("tensor", self.tensor, Rule::kNonNegative);
    field("elements", self.elements, Rule::kNonNegative);
    field.sparse("low", self.low);
    field.sparse("high", self.high);
    field.sparse("sorted", self.sorted);
    field.sparse("values", self.values);
    field.sparse("distinct", self.distinct, Rule::kNonNegative);
    field.sparse("pinned", self.pinned);
  }
};

struct Trace {
  std::int64_t storages = 0;
  std::vector<TensorType> tensors;
  std::vector<Call> calls;
  std::vector<Input> inputs;
  std::vector<Step> steps;
  /// It holds none of the step's data, so a replay must make up indices and the like. An older
  /// trace, which does hold some, also lacks the operators of helper threads.
  bool scrubbed = false;

  /// Throws an Error unless every index points at something.
  void validate() const;
  bool operator==(const Trace&) const = default;
  static void fields(auto& self, auto& field) {
    field.sparse("scrubbed", self.scrubbed);
    field("storages", self.storages, Rule::kNonNegative);
    field("tensors", self.tensors);
    field("calls", self.calls);
    field("inputs", self.inputs);
    field("steps", self.steps);
  }
};

}  // namespace perfgate
