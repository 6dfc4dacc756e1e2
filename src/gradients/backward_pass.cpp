#include "gradients/backward_pass.h"

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace dpnn::detail {
namespace {

namespace autograd = torch::autograd;

/// The node that adds to the .grad of a leaf.
autograd::Node* accumulator_of(const at::Tensor& parameter) {
  return autograd::impl::try_get_grad_accumulator(parameter).get();
}

/// LibTorch gives out two members of the running pass, but not its roots, and leaves a lone root
/// out of its nodes. So the pass is found from the one member, and confirmed by the other.
const autograd::GraphTask& running_task() {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
  const auto* const task = reinterpret_cast<const autograd::GraphTask*>(
      reinterpret_cast<const char*>(autograd::get_current_graph_task_nodes_in_graph()) -
      offsetof(autograd::GraphTask, nodes_in_graph_));
#pragma GCC diagnostic pop
  TORCH_INTERNAL_ASSERT(&task->exec_info_ == autograd::get_current_graph_task_exec_info());
  return *task;
}

}  // namespace

int running_backward() { return autograd::get_current_graph_task_id(); }

bool will_accumulate(const at::Tensor& parameter) {
  if (!parameter.is_leaf() || !parameter.requires_grad()) {
    return false;
  }
  const auto& plan = *autograd::get_current_graph_task_exec_info();
  if (plan.empty()) {  // A plain backward() runs every node.
    return true;
  }
  const auto entry = plan.find(accumulator_of(parameter));
  return entry != plan.end() && entry->second.needed_;
}

std::int64_t count_edges_to(const at::Tensor& parameter) {
  thread_local int walked_backward = kNoBackward;
  thread_local std::vector<const autograd::Node*> leaves;
  if (const int backward = running_backward(); walked_backward != backward) {
    leaves.clear();
    const auto add_edges = [](const autograd::Node* node) {
      for (const auto& edge : node->next_edges()) {
        if (edge.is_valid() && edge.function->num_outputs() == 0) {
          leaves.push_back(edge.function.get());
        }
      }
    };
    const autograd::GraphTask& task = running_task();
    std::ranges::for_each(task.nodes_in_graph_, add_edges);
    for (autograd::Node* const root : task.graph_roots_) {
      if (root->num_outputs() == 0) {  // The parameter is itself one of the losses.
        leaves.push_back(root);
      } else if (!task.nodes_in_graph_.contains(root)) {
        add_edges(root);
      }
    }
    std::ranges::sort(leaves);
    walked_backward = backward;
  }
  const autograd::Node* accumulator = accumulator_of(parameter);
  const auto [first, last] = std::equal_range(leaves.begin(), leaves.end(), accumulator);
  return last - first;
}

}  // namespace dpnn::detail
