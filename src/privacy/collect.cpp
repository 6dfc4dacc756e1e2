#include "privacy/collect.h"

#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <unordered_map>
#include <unordered_set>

namespace dpnn::privacy {
namespace {

namespace autograd = torch::autograd;

/// By each leaf that the losses reach, the nodes that pass it a gradient.
using Users = std::unordered_map<const c10::TensorImpl*, std::vector<const autograd::Node*>>;

Users find_users(const at::Tensor& losses) {
  Users users;
  std::unordered_set<const autograd::Node*> seen;
  std::vector<const autograd::Node*> open{losses.grad_fn().get()};
  while (!open.empty() && open.back() != nullptr) {
    const autograd::Node* const node = open.back();
    open.pop_back();
    for (const autograd::Edge& edge : node->next_edges()) {
      const autograd::Node* const next = edge.function.get();
      if (const auto* leaf = dynamic_cast<const autograd::AccumulateGrad*>(next)) {
        users[leaf->variable.unsafeGetTensorImpl()].push_back(node);
      } else if (next != nullptr && seen.insert(next).second) {
        open.push_back(next);
      }
    }
  }
  return users;
}

/// Such as " (AddmmBackward0)". The nodes of dpnn are custom functions.
std::string name_an_operator(const std::vector<const autograd::Node*>& nodes) {
  for (const autograd::Node* const node : nodes) {
    if (node->name().find("CppNode") == std::string::npos) {
      return " (" + node->name() + ")";
    }
  }
  return "";
}

void require_all_given(Users users, const Trainable& trainable) {
  for (const at::Tensor& parameter : trainable.tensors) {
    users.erase(parameter.unsafeGetTensorImpl());
  }
  TORCH_CHECK(
      users.empty(), kEngine, "the losses depend on a trainable tensor of sizes ",
      users.begin()->first->sizes(), " that the engine was not given. Clipping must cover ",
      "all parameters together, so give one engine all of them; or freeze or detach this one");
}

}  // namespace

std::string Trainable::describe(std::size_t index) const {
  return c10::str("parameter ", names[index], " ", tensors[index].sizes());
}

at::Tensor call_losses(const PrivacyEngine::Losses& losses, const Tensors& batch) {
  const at::AutoGradMode record(true);
  const std::int64_t samples = batch.front().size(0);
  at::Tensor result = losses(batch);
  TORCH_CHECK(result.defined() && result.is_floating_point(), kEngine,
              "the losses must be a floating-point tensor");
  TORCH_CHECK(
      result.dim() > 0 && result.size(0) == samples && result.numel() == samples, kEngine,
      "the losses have sizes ", result.sizes(), " for a batch of ", samples,
      "; expected one loss for each sample. Use reduction(torch::kNone), and sum or average "
      "each sample's own terms, as in losses.view({x.size(0), -1}).sum(1)");
  return result.dim() == 1 ? result : result.flatten();
}

std::vector<detail::Factors> collect(const Trainable& trainable, const at::Tensor& losses,
                                     const at::Tensor& weights) {
  const Tensors& parameters = trainable.tensors;
  std::vector<detail::Factors> factors;
  factors.reserve(parameters.size());
  for (const at::Tensor& parameter : parameters) {
    factors.emplace_back(parameter, losses.size(0));
  }
  if (!losses.requires_grad()) {
    return factors;
  }
  Users users = find_users(losses);
  require_all_given(users, trainable);

  // A parameter's hooks are for its plain gradient, and would be given an undefined one.
  std::vector<std::vector<std::unique_ptr<autograd::FunctionPreHook>>> hooks(parameters.size());
  const auto hand_over = [&](bool collecting) {
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      detail::set_collector(parameters[index], collecting ? &factors[index] : nullptr);
      hooks[index].swap(autograd::impl::hooks(parameters[index]));
    }
  };
  hand_over(true);
  const auto restore = c10::make_scope_exit([&] { hand_over(false); });
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  // A layer of dpnn passes on nothing, so a gradient that arrives has come another way.
  const Tensors plain = autograd::grad({losses}, parameters, {weights}, /*retain_graph=*/false,
                                       /*create_graph=*/false, /*allow_unused=*/true);
  const ExactMode exact;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    TORCH_CHECK(!plain[index].defined(), kEngine, trainable.describe(index),
                " is used outside dpnn's layers",
                name_an_operator(users[parameters[index].unsafeGetTensorImpl()]),
                ", or in one with per-sample gradients switched off, so its gradient belongs to no "
                "sample. Use the dpnn layer of the same name (GroupNorm for BatchNorm), "
                "dpnn::per_sample in your own, and the optimizer's weight decay for a penalty; or "
                "freeze it");
    const std::optional<std::int64_t> rows = factors[index].other_batch();
    TORCH_CHECK(!rows, kEngine, "the layer of ", trainable.describe(index), " saw a batch of ",
                rows.value_or(0), ", but there are ", losses.size(0),
                " samples. Keep the samples on axis 0 of its input: do not fold tokens into it, "
                "transpose a time-first input, expand a shared one, and use "
                "dpnn::PositionEmbedding for positions");
    factors[index].settle();
  }
  return factors;
}

}  // namespace dpnn::privacy
