#include "libtorch/replayer.h"

#include <ATen/core/List.h>
#include <c10/core/GradMode.h>

#include <map>
#include <set>

#include "io/error.h"
#include "io/text.h"
#include "libtorch/operators.h"
#include "libtorch/switches.h"
#include "libtorch/valid_operands.h"
#include "libtorch/values.h"
#include "measure/host_memory.h"

namespace perfgate {
namespace {

/// Calls `visit(result, tensor, place)` for each output that the trace has a place for. `result` is
/// undefined where the stack has none.
void for_each_output(const Stack& stack, const Call& call, const Step& step, const auto& visit) {
  auto tensor = call.outputs.begin();
  auto place = step.outputs.begin();
  const auto next = [&](const at::Tensor& result) {
    if (*tensor != kNoTensor) {
      visit(result, *tensor, *place++);
    }
    ++tensor;
  };
  const auto next_if_tensor = [&](const c10::IValue& value) {
    if (value.isTensor() && place != step.outputs.end()) {
      next(value.toTensor());
    }
  };
  for (const c10::IValue& result : stack) {
    if (result.isList()) {
      std::ranges::for_each(result.toListRef(), next_if_tensor);
    } else {
      next_if_tensor(result);
    }
  }
  while (place != step.outputs.end()) {
    next(at::Tensor());
  }
}

class Replayer final : public StepReplayer {
 public:
  Replayer(Trace trace, c10::Device device)
      : trace_(std::move(trace)),
        device_(device),
        storages_(trace_.storages),
        is_input_(trace_.storages),
        to_zero_(trace_.steps.size()) {
    for (const TensorType& type : trace_.tensors) {
      const c10::DispatchKey backend =
          home_of(type).is_cpu() ? c10::DispatchKey::CPU : c10::DispatchKey::CUDA;
      layouts_.push_back({&type, c10::scalarTypeToTypeMeta(dtype_of(type)),
                          c10::DispatchKeySet(backend), type.extent()});
    }
    for (const Call& call : trace_.calls) {
      operations_.push_back(call.opaque ? Operation{} : bind(call, device));
    }
    follow_data();
    std::ranges::for_each(trace_.inputs, [&](const Input& input) { count_bytes(input); });
    std::ranges::for_each(trace_.inputs, [&](const Input& input) { fill(input); });
  }

  void run() {
    const c10::AutoGradMode restore_grad_mode(false);
    for (std::size_t step = 0; step < trace_.steps.size(); ++step) {
      if (operations_[trace_.steps[step].call].op.call) {
        prepare(step);
        call(step);
      }
      finish(step);
    }
    for (std::int64_t storage = 0; storage < trace_.storages; ++storage) {
      release(storage);
    }
  }

  void prepare(std::size_t step) override {
    const Operation& operation = operations_[trace_.steps[step].call];
    const Place* next_input = trace_.steps[step].inputs.data();
    for (const Slot& slot : operation.slots) {
      stack_.push_back(operand(slot, next_input));
    }
    c10::GradMode::set_enabled(operation.grad_mode);  // oneDNN's LSTM keeps a workspace if set.
  }

  void call(std::size_t step) override {
    operations_[trace_.steps[step].call].op.call(stack_);
    has_results_ = true;
  }

  [[nodiscard]] std::vector<std::int64_t> misfits(std::size_t index) const override {
    const Step& step = trace_.steps[index];
    std::vector<std::int64_t> storages;
    const auto check = [&](const at::Tensor& result, std::int64_t tensor, const Place& place) {
      const Layout& layout = layouts_[tensor];
      const bool fits = result.defined() && is_plain(result) && result.dtype() == layout.dtype &&
                        result.sizes() == layout.type->sizes &&
                        holds(result.storage(), layout, place);
      if (!fits && !storages_[place.storage]) {
        storages.push_back(place.storage);
      }
    };
    for_each_output(stack_, trace_.calls[step.call], step, check);
    return storages;
  }

  void finish(std::size_t index) override {
    const Step& step = trace_.steps[index];
    const auto keep = [&](const at::Tensor& result, std::int64_t /*tensor*/, const Place& place) {
      if (result.defined() && !storages_[place.storage]) {
        storages_[place.storage] = result.storage();
        if (to_zero_[index]) {
          result.zero_();
        }
      }
    };
    if (std::exchange(has_results_, false)) {
      for_each_output(stack_, trace_.calls[step.call], step, keep);
    }
    stack_.clear();
    for (const std::int64_t storage : step.freed) {
      release(storage);
    }
  }

  void add_input(const Input& input) override {
    if (!is_input_[input.storage]) {
      count_bytes(input);
      fill(input);
    }
  }

  void restore_inputs() override {
    for (const auto& [input, original] : written_inputs_) {
      input.copy_(original);
    }
  }

 private:
  struct Layout {
    const TensorType* type;
    caffe2::TypeMeta dtype;
    c10::DispatchKeySet keys;
    double extent;
  };

  struct Slot {
    enum class Kind : std::uint8_t { kConstant, kTensor, kTensors, kOptionalTensors };
    Kind kind = Kind::kConstant;
    c10::IValue constant{};
    std::vector<std::int64_t> tensors{};
  };

  struct Operation {
    Overload op;
    std::vector<Slot> slots;
    bool grad_mode = false;
  };

  static Operation bind(const Call& call, c10::Device device) {
    Operation operation{replayable_operator(call), {}, call.grad_mode};
    for (const Argument& argument : call.args) {
      if (!argument.holds_tensors()) {
        operation.slots.push_back({.constant = to_value(argument, device)});
      } else if (argument.kind == "tensor" && argument.integers().size() == 1) {
        operation.slots.push_back({.kind = Slot::Kind::kTensor, .tensors = argument.integers()});
      } else {
        const bool optional = argument.kind == "optional_tensors";
        operation.slots.push_back(
            {.kind = optional ? Slot::Kind::kOptionalTensors : Slot::Kind::kTensors,
             .tensors = argument.integers()});
      }
    }
    return operation;
  }

  /// Notes the storages that steps write to, and those that are read with nothing in them:
  /// the case's own C++ filled these, and in a replay they would hold whatever was there before.
  void follow_data() {
    std::map<std::int64_t, const Step*> blank;
    for (const Step& step : trace_.steps) {
      const Call& call = trace_.calls[step.call];
      const Operation& operation = operations_[step.call];
      auto place = step.inputs.begin();
      for (std::size_t slot = 0; slot < operation.slots.size() && !call.view; ++slot) {
        for (const std::int64_t tensor : operation.slots[slot].tensors) {
          if (tensor == kNoTensor) {
            continue;
          }
          const std::int64_t storage = (place++)->storage;
          const auto maker = blank.extract(storage);
          if (operation.op.writes[slot]) {
            written_.insert(storage);
          } else if (maker) {
            to_zero_[maker.mapped() - trace_.steps.data()] = true;
          }
        }
      }
      if (call.allocates_only() && !step.outputs.empty()) {
        blank[step.outputs.front().storage] = &step;
      }
    }
  }

  [[nodiscard]] c10::Device home_of(const TensorType& type) const {
    return type.on_host ? c10::Device(c10::kCPU) : device_;
  }

  void count_bytes(const Input& input) {
    input_bytes_ += static_cast<double>(input.elements) *
                    static_cast<double>(trace_.tensors[input.tensor].item_bytes);
    if (input_bytes_ > input_limit_bytes_) {
      throw Error(
          fmt::format("its inputs are over the limit of {} (a quarter of this machine's memory)",
                      format_bytes(input_limit_bytes_)));
    }
  }

  void fill(const Input& input) {
    const Layout& layout = layouts_[input.tensor];
    const at::Tensor contents =
        make_contents(input, layout.dtype.toScalarType(), home_of(*layout.type));
    storages_[input.storage] = contents.storage();
    is_input_[input.storage] = true;
    if (written_.contains(input.storage)) {
      written_inputs_.emplace_back(contents, contents.clone());
    }
  }

  [[nodiscard]] bool holds(const c10::Storage& storage, const Layout& layout,
                           const Place& place) const {
    const double reach = layout.extent == 0 ? 0 : layout.extent + static_cast<double>(place.offset);
    return storage && storage.device_type() == home_of(*layout.type).type() &&
           reach * static_cast<double>(layout.type->item_bytes) <=
               static_cast<double>(storage.nbytes());
  }

  void release(std::int64_t storage) {
    if (!is_input_[storage]) {
      storages_[storage] = c10::Storage();
    }
  }

  /// Builds the view without the dispatcher, which would add operators that the step did not run.
  at::Tensor view(std::int64_t tensor, const Place*& next_place) const {
    if (tensor == kNoTensor) {
      return {};
    }
    const Place& place = *next_place++;
    const Layout& layout = layouts_[tensor];
    c10::Storage storage = storages_[place.storage];
    if (!holds(storage, layout, place)) {
      throw Error(fmt::format("a tensor reaches outside storage {}", place.storage));
    }
    auto result =
        at::detail::make_tensor<c10::TensorImpl>(std::move(storage), layout.keys, layout.dtype);
    result.unsafeGetTensorImpl()->set_sizes_and_strides(layout.type->sizes, layout.type->strides,
                                                        place.offset);
    if (layout.type->number) {
      result.unsafeGetTensorImpl()->set_wrapped_number(true);
    }
    return result;
  }

  c10::IValue operand(const Slot& slot, const Place*& next_place) const {
    if (slot.kind == Slot::Kind::kConstant) {
      return slot.constant;
    }
    if (slot.kind == Slot::Kind::kTensor) {
      return view(slot.tensors.front(), next_place);
    }
    const bool optional = slot.kind == Slot::Kind::kOptionalTensors;
    // LibTorch knows a list of optional tensors by the address of this very type.
    c10::impl::GenericList list(optional
                                    ? c10::TypePtr(c10::getTypePtr<std::optional<at::Tensor>>())
                                    : c10::TypePtr(c10::TensorType::get()));
    for (const std::int64_t tensor : slot.tensors) {
      list.push_back(optional && tensor == kNoTensor ? c10::IValue() : view(tensor, next_place));
    }
    return list;
  }

  Trace trace_;
  c10::Device device_;
  std::vector<Layout> layouts_;
  std::vector<Operation> operations_;
  std::vector<c10::Storage> storages_;
  std::vector<bool> is_input_;
  std::vector<bool> to_zero_;  ///< By step: whether its result is to be filled with zeros.
  std::vector<std::pair<at::Tensor, at::Tensor>> written_inputs_;
  std::set<std::int64_t> written_;
  double input_bytes_ = 0;
  double input_limit_bytes_ = static_cast<double>(physical_memory_bytes()) / 4;
  Stack stack_;
  bool has_results_ = false;  ///< Whether the stack holds results, and not arguments.
};

}  // namespace

Subject make_replay(const Trace& trace, const GlobalSettings& settings, c10::Device device) {
  require_restorable(settings, trace, device);
  const auto replayer =
      std::make_shared<Replayer>(trace.scrubbed ? with_valid_operands(trace) : trace, device);
  Subject subject;
  subject.loop = [replayer, switches = SwitchStates(settings)](std::int64_t iterations) {
    const SwitchGuard guard(switches);
    for (; iterations > 0; --iterations) {
      replayer->run();
    }
  };
  subject.reset = [replayer] { replayer->restore_inputs(); };
  subject.loop(1);
  return subject;
}

std::unique_ptr<StepReplayer> make_step_replayer(const Trace& trace, c10::Device device) {
  return std::make_unique<Replayer>(trace, device);
}

}  // namespace perfgate
