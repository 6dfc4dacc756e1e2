#include "map/mapper.h"

#include <ATen/autocast_mode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "map/rules.h"

namespace dpnn::map {
namespace {

Rule* rule_for(const Call& call) {
  static const std::unordered_map<std::string_view, Rule*> rules{
      {"aten::linear", linear_rule},
      {"aten::addmm", linear_rule},
      {"aten::mm", linear_rule},
      {"aten::matmul", linear_rule},
      {"aten::conv1d", convolution_rule},
      {"aten::conv2d", convolution_rule},
      {"aten::conv3d", convolution_rule},
      {"aten::convolution", convolution_rule},
      {"aten::_convolution", convolution_rule},
      {"aten::embedding", embedding_rule},
      {"aten::embedding_bag", embedding_bag_rule},
      {"aten::layer_norm", layer_norm_rule},
      {"aten::rms_norm", rms_norm_rule},
      {"aten::group_norm", group_norm_rule},
      {"aten::instance_norm", instance_norm_rule},
      {"aten::scaled_dot_product_attention", attention_rule},
      {"aten::cross_entropy_loss", class_loss_rule},
      {"aten::nll_loss", class_loss_rule},
      {"aten::nll_loss2d", class_loss_rule},
      {"aten::nll_loss_nd", class_loss_rule},
      {"aten::new_zeros", constant_rule},
      {"aten::new_ones", constant_rule},
      {"aten::new_full", constant_rule},
      {"aten::item", value_rule},
      {"aten::_local_scalar_dense", value_rule},
      {"aten::is_nonzero", value_rule},
      {"aten::equal", value_rule}};
  if (call.name() == "aten::equal" && (call.tensor(0).is_same(call.tensor(1)) ||
                                       call.tensor(0).sizes() != call.tensor(1).sizes())) {
    return identity_rule;
  }
  const auto found = rules.find(call.name());
  return found == rules.end() ? nullptr : found->second;
}

/// A gradient may pass only through the hidden tensors, and into leaves.
void require_no_other_graph(const Tensor& tensor) {
  TORCH_CHECK(!tensor.requires_grad() || !at::GradMode::is_enabled() || is_trainable(tensor),
              "a tensor has a graph that was not recorded for each sample");
}

/// Whether a gradient could reach the arguments.
bool is_differentiable(const Call& call) {
  return call.name() != "aten::detach" && !call.only_imitates(0) &&
         std::ranges::any_of(call.schema().returns(), [](const c10::Argument& result) {
           return result.type()->kind() == c10::TypeKind::TensorType ||
                  result.type()->kind() == c10::TypeKind::ListType;
         });
}

/// Whether vmap has no rule for an operator that is written in terms of others.
bool is_better_decomposed(const Call& call) {
  using enum c10::DispatchKey;
  const auto has = [&](c10::DispatchKey key) { return call.op().hasKernelForDispatchKey(key); };
  return has(CompositeImplicitAutograd) && !has(FuncTorchBatched) &&
         !has(FuncTorchBatchedDecomposition) && !has(FuncTorchVmapMode) &&
         !call.schema().is_mutable();
}

/// Autocast's key, if it would now choose this operator's types. vmap ranks above it, and would
/// first split a loss that must be float32 into operators that need not be.
std::optional<c10::DispatchKey> autocast_key(const Call& call) {
  const at::DeviceType device =
      call.tensor(0).defined() && call.tensor(0).is_cuda() ? at::kCUDA : at::kCPU;
  const c10::DispatchKey key = at::autocast::get_autocast_dispatch_key_from_device_type(device);
  return at::autocast::is_autocast_enabled(device) && call.op().hasKernelForDispatchKey(key)
             ? std::optional(key)
             : std::nullopt;
}

/// vmap warns at every call that it runs in a loop.
class LoopNotice : public c10::WarningHandler {
 public:
  void process(const c10::Warning& warning) override {
    if (std::string_view(warning.source_location().file).ends_with("BatchedFallback.cpp")) {
      was_given = true;
    } else {
      next_->process(warning);
    }
  }

  bool was_given = false;

 private:
  c10::WarningHandler* next_ = c10::WarningUtils::get_warning_handler();
};

}  // namespace

void Mapper::run(const Call& call) {
  try {
    map(call);
    // Once values decide whether all run alone, that must change no sample's loss, as a stand-in's
    // length would.
    TORCH_CHECK(!has_read_ || !sequences_.has_packed(), "they read a value and pack a sequence");
  } catch (...) {
    failed_ = failed_.empty() ? call.name() : failed_;
    throw;
  }
}

Tensor Mapper::result(const Tensor& losses) const {
  require_no_other_graph(losses);
  Tensor all;
  SampleAxis::outside([&] { return (all = axis_.reveal(losses)).defined(); });
  return all;
}

void Mapper::map(const Call& call) {
  const bool differentiable = is_differentiable(call);
  bool trains = false;
  std::int64_t most_mapped = -1;
  for_tensors(call.values(), [&](const Tensor& tensor) {
    if (differentiable) {
      require_no_other_graph(tensor);
      trains = trains || is_trainable(tensor);
    }
    most_mapped = is_mapped(tensor) ? std::max(most_mapped, tensor.numel()) : most_mapped;
  });
  if (!Sequences::has_rule(call)) {
    sequences_.require_none_opened(call);
  }
  if (!trains && most_mapped < 0) {
    call.run();
    return;
  }
  if (Sequences::has_rule(call)) {
    TORCH_CHECK(SampleAxis::outside([&] { return sequences_.answer(call, axis_); }),
                "its weights or sizes are unusual");
    return;
  }
  Rule* const rule = rule_for(call);
  if (rule != nullptr && SampleAxis::outside([&] { return rule(call, axis_); })) {
    has_read_ = has_read_ || rule == value_rule;
    return;
  }
  const auto autocast = autocast_key(call);
  if (rule == nullptr && !autocast && is_better_decomposed(call) && try_to_decompose(call)) {
    return;
  }
  if (trains) {
    give_rows_to_parameters(call);
  }
  LoopNotice notice;
  const c10::WarningUtils::WarningHandlerGuard noticing(&notice);
  autocast ? call.run_from(*autocast) : call.run();
  if (notice.was_given) {
    // The loop fails unless all results have one size, which values may decide.
    has_read_ = has_read_ || call.op().hasTag(at::Tag::dynamic_output_shape) ||
                !call.name().starts_with("aten::");
    looped_ = most_mapped > 1 ? call.name() : looped_;  // One over single numbers costs little.
  }
}

bool Mapper::try_to_decompose(const Call& call) {
  const std::vector<c10::IValue> arguments(call.values().begin(), call.values().end());
  const auto forget = c10::make_scope_exit([&, before = failed_] { failed_ = before; });
  try {
    call.decompose();
    return true;
  } catch (const c10::Error&) {
    call.give(arguments);
    return false;
  }
}

void Mapper::give_rows_to_parameters(const Call& call) const {
  const auto with_rows = [&](const c10::IValue& value) {
    return value.isTensor() && is_trainable(value.toTensor())
               ? c10::IValue(axis_.hide(axis_.reveal(value.toTensor())))
               : value;
  };
  SampleAxis::outside([&] {
    for (c10::IValue& value : call.values()) {
      if (value.isList()) {
        const auto list = value.toList().copy();  // TorchScript may use its list again.
        for (std::size_t index = 0; index < list.size(); ++index) {
          list.set(index, with_rows(list.get(index)));
        }
        value = list;
      } else {
        value = with_rows(value);
      }
    }
    return true;
  });
}

}  // namespace dpnn::map
