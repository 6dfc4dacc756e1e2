#include "sources/ops/engine/workload.h"

#include <ATen/ops/empty_strided.h>
#include <ATen/ops/ones_like.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "io/text.h"
#include "libtorch/runtime.h"
#include "libtorch/values.h"
#include "sources/ops/engine/bound_case.h"

namespace perfgate::ops {
namespace {

using Tensors = std::vector<at::Tensor>;

/// The item whose `member` is that very tensor, or null.
template <class Item, class Member = std::identity>
const Item* find_same(const std::vector<Item>& items, const at::Tensor& tensor,
                      Member member = {}) {
  const auto found = std::ranges::find_if(
      items, [&](const at::Tensor& one) { return one.is_same(tensor); }, member);
  return found == items.end() ? nullptr : &*found;
}

/// An input that some call writes to. The calls get a copy, made afresh for each iteration, so
/// that values never drift and a leaf of the graph is never written.
struct Written {
  at::Tensor original;
  at::Tensor storage;
  at::Tensor copy;
};

struct Stage {
  BoundCall call;
  std::vector<std::size_t> varying;   ///< The arguments that hold a promise or a written input.
  std::vector<std::size_t> finished;  ///< The stages whose results are not needed after this one.
  Stack stack;                        ///< After the call, its results.
};

class Workload : public Passes {
 public:
  explicit Workload(BoundCase bound) : promises_(std::move(bound.promises)) {
    for (BoundCall& call : bound.calls) {
      stages_.push_back({std::move(call), {}, {}, {}});
    }
    collect_written();
    wire_stages();
  }

  [[nodiscard]] bool in_place() const override { return !written_.empty(); }

  void restore() override {
    for (Written& input : written_) {
      input.copy = input.storage.variable_data();
      input.copy.copy_(input.original);
    }
  }

  void forward() override {
    for (Stage& stage : stages_) {
      stage.stack = stage.call.arguments;
      for (const std::size_t argument : stage.varying) {
        stage.stack[argument] = substitute(stage.stack[argument]);
      }
      stage.call.run(stage.stack);
      for (const std::size_t finished : stage.finished) {
        stages_[finished].stack.clear();
      }
    }
  }

  bool begin_backward() override {
    outputs_ = tensors_in(stages_.back().stack);
    std::erase_if(outputs_, [](const at::Tensor& output) { return !output.requires_grad(); });
    seeds_.resize(outputs_.size());
    for (std::size_t at = 0; at < outputs_.size(); ++at) {
      if (!seeds_[at].defined() || seeds_[at].sizes() != outputs_[at].sizes()) {
        seeds_[at] = at::ones_like(outputs_[at]);
      }
    }
    return !outputs_.empty() && !leaves_.empty();
  }

  /// grad() hands the gradients back, where backward() would add them to those of the last call.
  void backward() override {
    gradients_ = torch::autograd::grad(outputs_, leaves_, seeds_, /*retain_graph=*/false,
                                       /*create_graph=*/false, /*allow_unused=*/true);
  }

  void release() override {
    stages_.back().stack.clear();
    outputs_.clear();
    gradients_.clear();
    for (Written& input : written_) {
      input.copy.reset();
    }
  }

 private:
  [[nodiscard]] const Promise* find_promise(const at::Tensor& tensor) const {
    return find_same(promises_, tensor, &Promise::placeholder);
  }

  [[nodiscard]] const Written* find_written(const at::Tensor& tensor) const {
    return find_same(written_, tensor, &Written::original);
  }

  /// Writing to a view of an input writes to the input.
  void mark_written(const at::Tensor& tensor) {
    if (const Promise* const promise = find_promise(tensor)) {
      const BoundCall& source = stages_[promise->step].call;
      if (source.returns_first && !source.arguments.empty() && source.arguments[0].isTensor()) {
        mark_written(source.arguments[0].toTensor());
      }
    } else if (find_written(tensor) == nullptr) {
      written_.push_back(
          {tensor, at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options()), {}});
    }
  }

  void collect_written() {
    for (const Stage& stage : stages_) {
      const BoundCall& call = stage.call;
      for (std::size_t at = 0; at < std::min(call.writes.size(), call.arguments.size()); ++at) {
        for (const at::Tensor& tensor :
             call.writes[at] ? tensors_in(call.arguments[at]) : Tensors()) {
          mark_written(tensor);
        }
      }
    }
  }

  void add_leaves(const Tensors& tensors) {
    for (const at::Tensor& tensor : tensors) {
      if (tensor.requires_grad() && find_same(leaves_, tensor) == nullptr) {
        leaves_.push_back(tensor);
      }
    }
  }

  void wire_stages() {
    std::vector<std::size_t> last_use;
    for (Stage& stage : stages_) {
      last_use.push_back(last_use.size());
      add_leaves(stage.call.parameters);
      for (std::size_t at = 0; at < stage.call.arguments.size(); ++at) {
        const Tensors tensors = tensors_in(stage.call.arguments[at]);
        add_leaves(tensors);
        bool varies = false;
        for (const at::Tensor& tensor : tensors) {
          const Promise* const promise = find_promise(tensor);
          if (promise != nullptr) {
            last_use[promise->step] = last_use.size() - 1;
          }
          varies = varies || promise != nullptr || find_written(tensor) != nullptr;
        }
        if (varies) {
          stage.varying.push_back(at);
        }
      }
    }
    for (std::size_t step = 0; step + 1 < stages_.size(); ++step) {
      stages_[last_use[step]].finished.push_back(step);
    }
  }

  [[nodiscard]] c10::IValue substitute(const c10::IValue& value) const {
    if (value.isList()) {
      const c10::impl::GenericList list = value.toList().copy();
      for (std::size_t at = 0; at < list.size(); ++at) {
        list.set(at, substitute(list.get(at)));
      }
      return list;
    }
    if (!value.isTensor()) {
      return value;
    }
    if (const Promise* const promise = find_promise(value.toTensor())) {
      const Tensors results = tensors_in(stages_[promise->step].stack);
      if (promise->item >= results.size()) {
        throw Error(fmt::format("step {} gave {} tensors, so it has no item {}", promise->step,
                                results.size(), promise->item));
      }
      return results[promise->item];
    }
    const Written* const input = find_written(value.toTensor());
    return input != nullptr ? c10::IValue(input->copy) : value;
  }

  std::vector<Promise> promises_;
  std::vector<Stage> stages_;
  std::vector<Written> written_;
  Tensors leaves_;
  Tensors outputs_;
  Tensors seeds_;
  Tensors gradients_;
};

}  // namespace

std::unique_ptr<Passes> make_workload(const Case& one, c10::Device device) {
  if (!one.skip_reason.empty()) {
    throw Unavailable(one.skip_reason);
  }
  seed_generators();
  return std::make_unique<Workload>(bind_case(one, device, false));
}

}  // namespace perfgate::ops
