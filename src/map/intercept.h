#pragma once

// Hands every operator that this thread calls to a function, before LibTorch has done anything
// with it.

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/FunctionRef.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace dpnn::map {

using at::Tensor;

/// One call of an operator. It has arguments until run() or give(), and results afterwards.
class Call {
 public:
  Call(const c10::OperatorHandle& op, std::vector<c10::IValue>& stack)
      : op_(&op), stack_(&stack), first_(stack.size() - op.schema().arguments().size()) {}

  [[nodiscard]] const c10::OperatorHandle& op() const { return *op_; }
  [[nodiscard]] const c10::FunctionSchema& schema() const { return op_->schema(); }
  /// Such as "aten::linear", for all its overloads.
  [[nodiscard]] const std::string& name() const { return schema().name(); }

  /// The arguments, or the results.
  [[nodiscard]] std::span<c10::IValue> values() const { return std::span(*stack_).subspan(first_); }
  c10::IValue& operator[](std::size_t index) const { return values()[index]; }
  /// Undefined for an absent one.
  [[nodiscard]] Tensor tensor(std::size_t index) const;
  /// Whether the operator writes to this argument.
  [[nodiscard]] bool writes(std::size_t index) const;
  /// Whether it takes no more than the type, device or sizes of this argument.
  [[nodiscard]] bool only_imitates(std::size_t index) const;

  void run() const { op_->callBoxed(stack_); }
  /// Runs the operator's kernel for this key first, whatever ranks above it.
  void run_from(c10::DispatchKey key) const { op_->callBoxedForDispatchKey(key, *stack_); }
  /// Runs an operator that is written in terms of others, and hands over each of those too.
  void decompose() const;
  /// Answers in place of the operator.
  void give(c10::ArrayRef<c10::IValue> results) const;

 private:
  const c10::OperatorHandle* op_;
  std::vector<c10::IValue>* stack_;
  std::size_t first_;
};

/// Visits the defined tensors among `values`, and those in lists.
void for_tensors(std::span<const c10::IValue> values, c10::function_ref<void(const Tensor&)> visit);

/// While it lives, `handle` must run or answer each call. It does not see the operators that it
/// calls itself, nor those inside an operator that it runs.
class Interception {
 public:
  explicit Interception(std::function<void(const Call&)> handle);
  Interception(const Interception&) = delete;
  Interception& operator=(const Interception&) = delete;
  ~Interception();

 private:
  std::function<void(const Call&)> handle_;
  bool was_multithreaded_;
  bool was_optimising_;
};

}  // namespace dpnn::map
