#include "sources/traces/plan.h"

#include <ATen/core/function_schema.h>

#include <algorithm>
#include <map>
#include <set>

#include "io/error.h"
#include "io/text.h"
#include "model/intern.h"
#include "sources/traces/binding.h"
#include "sources/traces/storages.h"

namespace perfgate::replay {
namespace {

using Home = TracedTensor::Home;
using Families = std::set<std::string_view>;

/// A few bytes of a trace can call for a long list of offsets or lengths.
constexpr std::size_t kMaxListedValues = 32'000'000;
/// Longer lists of them are zeros.
constexpr double kMaxListed = 1 << 20;

/// Integers that suit the call, within the range that the trace may give, or else zeros.
Input integer_contents(const BoundNode& call, std::size_t argument, std::size_t item) {
  Input contents = required_contents(call, argument, item, kMaxListed).value_or(Input{});
  if (const auto& range = call.values[argument].tensors[item].range; range && contents.low == 0) {
    contents.high = std::clamp(static_cast<double>(range->second), 0.0, contents.high);
    contents.low = std::clamp(static_cast<double>(range->first), 0.0, contents.high);
  }
  return contents;
}

/// The value to give an operand that LibTorch may have wrapped round a number: the one that leaves
/// the other operand as it is, so that an index stays valid.
std::optional<double> neutral_number(const BoundNode& call, std::size_t argument,
                                     const TracedTensor& tensor) {
  static const Families kSums{"add", "sub", "subtract", "rsub"};
  static const Families kProducts{"mul",    "multiply",    "div",
                                  "divide", "true_divide", "floor_divide"};
  const bool sum = kSums.contains(call.family());
  const std::string& dtype = tensor.type.dtype;
  const bool widest = dtype == "double" || dtype == "long" || dtype == "complexDouble";
  if (argument != 1 || !widest || !tensor.type.sizes.empty() || tensor.home != Home::kHost ||
      (!sum && !kProducts.contains(call.family()))) {
    return std::nullopt;
  }
  return sum ? 0 : 1;
}

bool copies(const BoundNode& call) {
  static const Families kCopies{"to",         "_to_copy", "copy",    "clone",
                                "contiguous", "reshape",  "flatten", "pin_memory"};
  return kCopies.contains(call.family());
}

bool takes_any_integer(const BoundNode& call) {
  static const Families kTolerant{"eq", "ne", "lt", "le", "gt", "ge", "item", "detach"};
  return kTolerant.contains(call.family()) || copies(call);
}

std::set<std::int64_t> storage_names(const std::vector<TracedValue>& values) {
  std::set<std::int64_t> names;
  for (const TracedValue& value : values) {
    for (const TracedTensor& tensor : value.tensors) {
      names.insert(tensor.storage);
    }
  }
  return names;
}

class Planner {
 public:
  explicit Planner(const std::vector<Outermost>& operators) {
    for (const auto& [node, inner] : operators) {
      trains_ |= node.name.find("backward") != std::string::npos;
      for (const auto* side : {&node.inputs, &node.outputs}) {
        for (const TracedValue& value : *side) {
          accelerated_ |=
              std::ranges::count(value.tensors, Home::kAccelerator, &TracedTensor::home) > 0;
        }
      }
    }
  }

  void add(const Outermost& entry) {
    const Node& node = entry.node;
    PlannedOperator& planned =
        plan_.operators.emplace_back(PlannedOperator{node.id, traced_name(node)});
    call_ = {};
    step_ = {};
    contents_.clear();
    std::optional<BoundNode> binding;
    try {
      binding = bind_node(node);
    } catch (const Error& error) {
      planned.problem = error.what();
    }
    const std::set<std::int64_t> read = storage_names(node.inputs);
    const std::set<std::int64_t> returned = storage_names(node.outputs);
    if (binding) {
      call_.view = !returned.empty() && std::ranges::includes(read, returned) &&
                   std::ranges::count(binding->overload->writes, true) == 0;
      add_arguments(*binding);
    }
    // What it saved for the backward pass is out of the replay's reach, as are all the results of
    // an operator that is left out.
    const auto forget_if_new = [&](std::int64_t name) {
      if (!read.contains(name)) {
        storages_.forget(name);
      }
    };
    std::ranges::for_each(entry.inner_storages, forget_if_new);
    std::ranges::for_each(returned, forget_if_new);
    if (binding) {
      add_results(*binding);
    }
    call_.op = binding ? binding->overload->name : planned.name;
    call_.opaque = !binding;
    call_.grad_mode = trains_;
    step_.call = intern(call_, plan_.trace.calls, call_indices_);
    if (plan_.call_contents.size() < plan_.trace.calls.size()) {
      plan_.call_contents.push_back(contents_);
    }
    plan_.trace.steps.push_back(step_);
  }

  Plan finish() {
    plan_.stand_ins = storages_.finish(plan_.trace);
    plan_.peak_bytes = storages_.peak_bytes(plan_.trace);
    return std::move(plan_);
  }

 private:
  std::int64_t type_index(const TracedTensor& tensor, bool number = false) {
    TensorType type = tensor.type;
    type.number = number;
    type.on_host = number || (accelerated_ && tensor.home == Home::kHost);
    return intern(type, plan_.trace.tensors, type_indices_);
  }

  std::int64_t add_operand(const BoundNode& call, std::size_t argument, std::size_t item) {
    const TracedTensor& tensor = call.values[argument].tensors[item];
    if (!tensor.has_data()) {
      return kNoTensor;
    }
    const auto number = neutral_number(call, argument, tensor);
    if (number && !storages_.returned(tensor)) {
      const std::int64_t type = type_index(tensor, true);
      step_.inputs.push_back(storages_.number(tensor, type, *number));
      contents_.emplace_back().values = {*number};
      return type;
    }
    if (call.family() == "lift_fresh") {
      storages_.forget(tensor.storage);  // torch.tensor() has filled it, with no operator.
    }
    const std::int64_t type = type_index(tensor);
    const Place place = storages_.read(tensor, type, std::ssize(plan_.trace.steps));
    step_.inputs.push_back(place);
    const bool integer = is_integer(tensor.type);
    contents_.push_back(integer ? integer_contents(call, argument, item)
                                : plain_contents(tensor.type));
    listed_values_ += contents_.back().values.size();
    if (listed_values_ > kMaxListedValues) {
      throw Error(
          fmt::format("needs more than the limit of {} made-up offsets and lengths, by node {}",
                      kMaxListedValues, call.node->id));
    }
    if (integer && !call_.view && !takes_any_integer(call)) {
      storages_.require(place.storage, contents_.back());
    }
    return type;
  }

  void add_arguments(const BoundNode& call) {
    for (std::size_t index = 0; index < call.values.size(); ++index) {
      const TracedValue& value = call.values[index];
      Argument argument = value.argument;
      std::vector<std::int64_t> tensors(value.tensors.size());
      for (std::size_t item = 0; item < tensors.size(); ++item) {
        tensors[item] = add_operand(call, index, item);
      }
      argument.value = argument.holds_tensors() ? join(tensors, ",") : argument.value;
      // A factory that is given no device uses the host.
      if (argument.kind == "none" && step_.inputs.empty() &&
          call.overload->schema->arguments()[index].type()->str() == "Device?") {
        argument = {"device", "cpu"};
      }
      // The replayer takes any name but "cpu" for the device that it runs on.
      if (argument.kind == "device" && (!accelerated_ || argument.value != "cpu")) {
        argument.value = accelerated_ ? "cuda" : "host";
      }
      call_.args.push_back(std::move(argument));
    }
  }

  void add_results(const BoundNode& call) {
    for (const TracedValue& value : call.node->outputs) {
      for (const TracedTensor& tensor : value.tensors) {
        call_.outputs.push_back(tensor.has_data() ? type_index(tensor) : kNoTensor);
        if (tensor.has_data()) {
          step_.outputs.push_back(
              storages_.write(tensor, call_.outputs.back(), std::ssize(plan_.trace.steps)));
        }
      }
    }
    if (copies(call) && !step_.inputs.empty() && !step_.outputs.empty()) {
      const Place& source = call.family() == "copy" ? step_.inputs.back() : step_.inputs.front();
      storages_.note_copy(source.storage, step_.outputs.front().storage);
    }
  }

  bool trains_ = false;
  bool accelerated_ = false;  ///< If not, the trace's host stands for the replay's device.
  std::size_t listed_values_ = 0;
  Plan plan_;
  Storages storages_;
  std::map<TensorType, std::int64_t> type_indices_;
  std::map<Call, std::int64_t> call_indices_;

  Call call_;  ///< The operator under way.
  Step step_;
  std::vector<Input> contents_;
};

}  // namespace

Plan make_plan(const std::vector<Outermost>& operators) {
  Planner planner(operators);
  for (const Outermost& entry : operators) {
    planner.add(entry);
  }
  return planner.finish();
}

}  // namespace perfgate::replay
