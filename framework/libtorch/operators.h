#pragma once

// LibTorch's operators, by name.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/trace.h"

namespace at {
struct RecordFunction;
}
namespace c10 {
struct FunctionSchema;
struct IValue;
}  // namespace c10

namespace perfgate {

enum class OperatorKind : std::uint8_t {
  kStock,        ///< An ATen operator with a kernel of its own.
  kCustom,       ///< Registered by the project or another library.
  kTransparent,  ///< Only calls other operators (aten::linear), or is no operator at all.
};

OperatorKind classify_operator(const at::RecordFunction& call);

/// With its overload: "aten::add.Tensor".
std::string operator_name(const at::RecordFunction& call);

/// Whether a stored trace may call this. Baselines arrive in pull requests, so a replay only
/// computes: it calls no custom operator, and none that touches files or rebinds storage.
bool may_replay(const std::string& name);

using Stack = std::vector<c10::IValue>;

struct Overload {
  std::string name;  ///< Such as "aten::add.Tensor".
  const c10::FunctionSchema* schema = nullptr;
  /// Replaces the arguments on the stack with the results. Validates nothing.
  std::function<void(Stack&)> call;
  /// For each argument, whether the operator writes to it.
  std::vector<bool> writes;
  bool runs_on_cpu = false;
  bool runs_on_cuda = false;
};

/// Throws an Error if this LibTorch has no such operator.
Overload find_operator(const std::string& name);
/// Throws an Error unless a replay may make this call, and it has all its arguments.
Overload replayable_operator(const Call& call);
/// Those of a name such as "aten::add", the shortest overload name first. Empty if it is unknown.
/// They are never freed.
const std::vector<Overload>& find_overloads(const std::string& name);
/// Without overloads, and each once.
std::vector<std::string> operator_names();

}  // namespace perfgate
