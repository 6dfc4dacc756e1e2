#include "privacy/watch.h"

#include <ATen/core/function_schema.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/hash.h>

#include <ranges>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace dpnn::privacy {
namespace {

/// Which of an operator's arguments name axes. Fetching a schema copies it, so this is kept.
const std::vector<std::size_t>& axis_arguments(const at::RecordFunction& call, std::size_t key) {
  thread_local std::unordered_map<std::size_t, std::vector<std::size_t>> known;
  const auto [entry, is_new] = known.try_emplace(key);
  if (const auto schema = is_new ? call.operator_schema() : std::nullopt) {
    for (std::size_t index = 0; index < schema->arguments().size(); ++index) {
      const std::string& name = schema->arguments()[index].name();
      if (name.find("dim") != std::string::npos || name == "reduction") {
        entry->second.push_back(index);
      }
    }
  }
  return entry->second;
}

class Watcher {
 public:
  void enter(const at::RecordFunction& call) {
    if (depth_++ > 0) {
      return;
    }
    const std::string_view name = call.name();
    const c10::ArrayRef<const c10::IValue> inputs = call.inputs();
    const std::size_t kind = hash_kind(call, name);
    seen.links.push_back(c10::hash_combine(std::exchange(previous_, kind), kind));
    seen.sorts = seen.sorts || name == "aten::sort" || name == "aten::argsort" ||
                 name == "aten::_pack_padded_sequence";
    for (const c10::IValue& input : inputs) {
      if (input.isTensor() && input.toTensor().defined() && !input.toTensor().is_nested()) {
        const at::Tensor& tensor = input.toTensor();
        seen.shapes = c10::hash_combine(seen.shapes, c10::get_hash(tensor.sizes()));
        seen.is_coarse = seen.is_coarse || !tensor.is_cpu() ||
                         (tensor.is_floating_point() && tensor.element_size() < 4);
      }
    }
    if ((name == "aten::batch_norm" || name == "aten::instance_norm") && inputs[5].toBool()) {
      keep(name, inputs[3]);
      keep(name, inputs[4]);
    } else if (name == "aten::embedding_renorm_") {
      keep(name, inputs[0]);
    }
  }

  void leave() { --depth_; }

  void put_back() const {
    const c10::NoGradGuard no_grad;
    for (const auto& [tensor, values] : std::views::reverse(kept_)) {
      tensor.copy_(values);
    }
  }

  void refuse_writes() const {
    TORCH_CHECK(kept_.empty(), kEngine, writer_,
                " writes what it sees of the batch into a tensor of ", "sizes ",
                kept_.front().first.sizes(), ", without clipping or noise. Use dpnn::GroupNorm ",
                "in place of a BatchNorm, or freeze it and call eval() on it; and dpnn's own ",
                "InstanceNorm and Embedding");
  }

  Forward seen;

 private:
  static std::size_t hash_kind(const at::RecordFunction& call, std::string_view name) {
    const c10::ArrayRef<const c10::IValue> inputs = call.inputs();
    std::size_t kind = c10::hash_combine(std::hash<std::string_view>()(name), inputs.size());
    for (const std::size_t index : axis_arguments(call, kind)) {
      if (index < inputs.size() && inputs[index].isInt()) {
        kind = c10::hash_combine(kind, inputs[index].toInt());
      } else if (index < inputs.size() && inputs[index].isIntList()) {
        kind = c10::hash_combine(kind, c10::get_hash(inputs[index].toIntVector()));
      }
    }
    for (const c10::IValue& input : inputs) {
      kind = input.isBool() ? c10::hash_combine(kind, input.toBool() ? 1 : 0) : kind;
    }
    return kind;
  }

  void keep(std::string_view writer, const c10::IValue& written) {
    if (written.isTensor() && written.toTensor().defined()) {
      writer_ = writer;
      kept_.emplace_back(written.toTensor(), written.toTensor().detach().clone());
    }
  }

  int depth_ = 0;
  std::size_t previous_ = 0;
  std::string writer_;
  std::vector<std::pair<at::Tensor, at::Tensor>> kept_;
};

/// Null on a thread that has only inherited the callbacks.
Watcher*& current_watcher() {
  thread_local Watcher* watcher = nullptr;
  return watcher;
}

}  // namespace

Forward watch_forward(const PrivacyEngine::Losses& losses, const Tensors& batch) {
  const auto enter = [](const at::RecordFunction& call) {
    if (current_watcher() != nullptr) {
      current_watcher()->enter(call);
    }
    return std::unique_ptr<at::ObserverContext>();
  };
  const auto leave = [](const at::RecordFunction& /*call*/, at::ObserverContext* /*context*/) {
    if (current_watcher() != nullptr) {
      current_watcher()->leave();
    }
  };
  Watcher watcher;
  {
    const at::RecordFunctionGuard enabled(true);
    Watcher* const outer = std::exchange(current_watcher(), &watcher);
    const at::CallbackHandle handle =
        at::addThreadLocalCallback(at::RecordFunctionCallback(enter, leave)
                                       .needsInputs(true)
                                       .scopes({at::RecordScope::FUNCTION}));
    const auto stop = c10::make_scope_exit([&] {
      at::removeCallback(handle);
      current_watcher() = outer;
      watcher.put_back();
    });
    watcher.seen.losses = call_losses(losses, batch);
  }
  watcher.refuse_writes();
  return std::move(watcher.seen);
}

}  // namespace dpnn::privacy
