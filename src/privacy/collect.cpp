#include "privacy/collect.h"

#include <ATen/ops/ones_like.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <algorithm>
#include <unordered_set>

#include "privacy/refusal.h"

namespace dpnn::privacy {
namespace {

namespace autograd = torch::autograd;

std::unordered_set<autograd::Node*> nodes_behind(const at::Tensor& losses) {
  std::unordered_set<autograd::Node*> nodes;
  std::vector<autograd::Node*> open{losses.grad_fn().get()};
  while (!open.empty()) {
    autograd::Node* const node = open.back();
    open.pop_back();
    if (node != nullptr && nodes.insert(node).second) {
      for (const autograd::Edge& edge : node->next_edges()) {
        open.push_back(edge.function.get());
      }
    }
  }
  return nodes;
}

std::vector<detail::Factors> no_factors(const Trainable& trainable, std::int64_t samples) {
  std::vector<detail::Factors> factors;
  factors.reserve(trainable.tensors.size());
  for (const at::Tensor& parameter : trainable.tensors) {
    factors.emplace_back(parameter, samples);
  }
  return factors;
}

Tensors plain_gradients(const Tensors& parameters, const at::Tensor& losses, bool retain_graph) {
  if (!losses.requires_grad()) {
    return Tensors(parameters.size());
  }
  // A parameter's hooks would be shown a gradient that is undefined, or not yet private.
  std::vector<std::vector<std::unique_ptr<autograd::FunctionPreHook>>> hooks(parameters.size());
  const auto swap_hooks = [&] {
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      hooks[index].swap(autograd::impl::hooks(parameters[index]));
    }
  };
  swap_hooks();
  const auto restore = c10::make_scope_exit(swap_hooks);
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  return autograd::grad({losses}, parameters, {at::ones_like(losses)}, retain_graph,
                        /*create_graph=*/false, /*allow_unused=*/true);
}

}  // namespace

std::string Trainable::describe(std::size_t index) const {
  return c10::str("parameter ", names[index], " ", tensors[index].sizes());
}

void require_all_given(const Trainable& trainable, const at::Tensor& losses,
                       c10::function_ref<bool(const at::Tensor&)> is_new) {
  std::unordered_set<const void*> given;
  for (const at::Tensor& parameter : trainable.tensors) {
    given.insert(parameter.unsafeGetTensorImpl());
  }
  for (const autograd::Node* const node : nodes_behind(losses)) {
    const auto* const leaf = dynamic_cast<const autograd::AccumulateGrad*>(node);
    if (leaf != nullptr && !given.contains(leaf->variable.unsafeGetTensorImpl()) &&
        !is_new(leaf->variable)) {
      throw Refusal("the losses depend on a trainable tensor of sizes ", leaf->variable.sizes(),
                    " that the engine was not given. Clipping must cover all parameters together, "
                    "so give one engine all of them; or freeze or detach this one");
    }
  }
}

bool has_hooks(const at::Tensor& losses) {
  return std::ranges::any_of(nodes_behind(losses), [](autograd::Node* node) {
    return node->num_outputs() > 0 && !node->tensor_pre_hooks().empty();
  });
}

std::vector<detail::Factors> collect_mapped(const Trainable& trainable, const at::Tensor& losses) {
  const Tensors& parameters = trainable.tensors;
  auto factors = no_factors(trainable, losses.size(0));
  const auto hand_over = [&](bool collecting) {
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      detail::set_collector(parameters[index], collecting ? &factors[index] : nullptr);
    }
  };
  hand_over(true);
  const auto restore = c10::make_scope_exit([&] { hand_over(false); });
  const Tensors plain = plain_gradients(parameters, losses, /*retain_graph=*/false);
  const ExactMode exact;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    // dpnn's nodes pass on nothing, so a gradient that arrives is a sum over the samples.
    TORCH_CHECK(!plain[index].defined(), trainable.describe(index),
                " is used inside an operator that does not take it as an argument");
    factors[index].settle();
  }
  return factors;
}

std::vector<detail::Factors> collect_alone(const Trainable& trainable, const at::Tensor& loss) {
  auto factors = no_factors(trainable, 1);
  // The next sample may need a part of the graph that was made before the losses were called.
  const Tensors plain = plain_gradients(trainable.tensors, loss, /*retain_graph=*/true);
  const ExactMode exact;
  for (std::size_t index = 0; index < plain.size(); ++index) {
    if (plain[index].defined()) {
      factors[index].add_rows(plain[index].to_dense().unsqueeze(0));
      factors[index].settle();
    }
  }
  return factors;
}

}  // namespace dpnn::privacy
