#include "map/intercept.h"

#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>

#include <utility>

#include "gradients/private_call.h"

namespace dpnn::map {
namespace {

const std::function<void(const Call&)>*& current_handler() {
  thread_local const std::function<void(const Call&)>* handler = nullptr;
  return handler;
}

void hand_over(const c10::OperatorHandle& op, std::vector<c10::IValue>* stack) {
  // at::launch and TorchScript's fork give another thread the key.
  TORCH_CHECK(current_handler() != nullptr, "dpnn::PrivacyEngine: ", op.schema().name(),
              " was called on another thread. The losses must run on the thread that calls them");
  const c10::impl::ExcludeDispatchKeyGuard unseen(detail::kWatchKey);
  (*current_handler())(Call(op, *stack));
}

}  // namespace

Tensor Call::tensor(std::size_t index) const {
  return (*this)[index].isTensor() ? (*this)[index].toTensor() : Tensor();
}

bool Call::writes(std::size_t index) const {
  const c10::Argument& argument = schema().arguments()[index];
  if (argument.alias_info() != nullptr) {
    return argument.alias_info()->isWrite();
  }
  if (argument.name() != "running_mean" && argument.name() != "running_var") {
    return false;
  }
  // The schemas of the normalisations leave out that they write these.
  for (const char* const flag : {"training", "train", "use_input_stats"}) {
    if (const auto place = schema().argumentIndexWithName(flag)) {
      return (*this)[*place].toBool();
    }
  }
  return name().find("_stats") != std::string::npos;
}

bool Call::only_imitates(std::size_t index) const {
  if (index == 0) {
    return name().starts_with("aten::new_") ||
           (name().starts_with("aten::") && name().ends_with("_like"));
  }
  return index == 1 &&
         (name() == "aten::to" || name() == "aten::type_as" || name() == "aten::expand_as" ||
          name() == "aten::view_as" || name() == "aten::reshape_as");
}

void Call::decompose() const {
  c10::impl::tls_set_dispatch_key_excluded(detail::kWatchKey, false);
  const auto hide = c10::make_scope_exit(
      [] { c10::impl::tls_set_dispatch_key_excluded(detail::kWatchKey, true); });
  run_from(c10::DispatchKey::CompositeImplicitAutograd);
}

void Call::give(c10::ArrayRef<c10::IValue> results) const {
  stack_->resize(first_);
  stack_->insert(stack_->end(), results.begin(), results.end());
}

void for_tensors(std::span<const c10::IValue> values,
                 c10::function_ref<void(const Tensor&)> visit) {
  const auto visit_one = [&](const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      visit(value.toTensor());
    }
  };
  for (const c10::IValue& value : values) {
    if (value.isList()) {
      std::ranges::for_each(value.toListRef(), visit_one);
    } else {
      visit_one(value);
    }
  }
}

Interception::Interception(std::function<void(const Call&)> handle)
    : handle_(std::move(handle)),
      was_multithreaded_(c10::AutogradState::get_tls_state().get_multithreading_enabled()),
      was_optimising_(torch::jit::getGraphExecutorOptimize()) {
  static const auto registration = c10::Dispatcher::singleton().registerFallback(
      detail::kWatchKey, c10::KernelFunction::makeFromBoxedFunction<&hand_over>(), "dpnn");
  TORCH_CHECK(current_handler() == nullptr,
              "dpnn::PrivacyEngine: the losses cannot take a private step of their own");
  current_handler() = &handle_;
  c10::impl::tls_set_dispatch_key_included(detail::kWatchKey, true);
  // A GPU's backward pass would run on another thread, and TorchScript would fuse operators into
  // kernels of its own.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  torch::jit::setGraphExecutorOptimize(false);
}

Interception::~Interception() {
  torch::jit::setGraphExecutorOptimize(was_optimising_);
  c10::AutogradState::get_tls_state().set_multithreading_enabled(was_multithreaded_);
  c10::impl::tls_set_dispatch_key_included(detail::kWatchKey, false);
  current_handler() = nullptr;
}

}  // namespace dpnn::map
