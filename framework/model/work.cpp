#include "model/work.h"

#include <algorithm>
#include <set>

#include "io/text.h"

namespace perfgate {
namespace {

/// A call with its tensors looked up.
class CallShape {
 public:
  CallShape(const Trace& trace, const Call& call)
      : name_(call.op.substr(0, call.op.find('.'))), allocates_only_(call.allocates_only()) {
    for (const std::int64_t index : call.inputs()) {
      inputs_.push_back(trace.tensors[index]);
    }
    for (const std::int64_t index : call.outputs) {
      output_defined_.push_back(index != kNoTensor);
      if (index != kNoTensor) {
        outputs_.push_back(trace.tensors[index]);
      }
    }
    transposed_ = std::ranges::any_of(
        call.args, [](const Argument& argument) { return argument == Argument{"bool", "1"}; });
  }

  [[nodiscard]] double flops() const {
    if (allocates_only_) {
      return 0;
    }
    if (const double products = multiply_adds(); products > 0) {
      return 2 * products;
    }
    const double written = largest(outputs_);
    return reads_only_what_it_writes() ? written : std::max(written, largest(inputs_));
  }

  [[nodiscard]] double bytes() const {
    if (allocates_only_) {
      return 0;
    }
    double written = 0;
    for (const TensorType& tensor : outputs_) {
      written += bytes_of(tensor);
    }
    double read = 0;
    for (const TensorType& tensor : inputs_) {
      read += reads_only_what_it_writes() ? std::min(written, bytes_of(tensor)) : bytes_of(tensor);
    }
    return read + written;
  }

  [[nodiscard]] std::string describe() const {
    constexpr std::size_t kShown = 3;
    const auto& tensors = inputs_.empty() ? outputs_ : inputs_;
    std::string text = name_;
    for (std::size_t index = 0; index < std::min(tensors.size(), kShown); ++index) {
      const TensorType& tensor = tensors[index];
      if (!tensor.number) {
        text += fmt::format(
            " {}[{}]{}", tensor.dtype == "float" ? "" : tensor.dtype, join(tensor.sizes, ", "),
            contiguous(tensor) ? "" : " (strides " + join(tensor.strides, ", ") + ")");
      }
    }
    return tensors.size() > kShown ? text + " ..." : text;
  }

 private:
  static double bytes_of(const TensorType& tensor) {
    return std::min(tensor.elements(), tensor.extent()) * static_cast<double>(tensor.item_bytes);
  }

  static double largest(const std::vector<TensorType>& tensors) {
    double elements = 0;
    for (const TensorType& tensor : tensors) {
      elements = std::max(elements, tensor.elements());
    }
    return elements;
  }

  static bool contiguous(const TensorType& tensor) {
    double expected = 1;
    for (std::size_t axis = tensor.sizes.size(); axis-- > 0;) {
      if (tensor.sizes[axis] > 1 && static_cast<double>(tensor.strides[axis]) != expected) {
        return false;
      }
      expected *= static_cast<double>(tensor.sizes[axis]);
    }
    return true;
  }

  [[nodiscard]] bool reads_only_what_it_writes() const {
    static const std::set<std::string> kGathers{"aten::embedding", "aten::index_select",
                                                "aten::index", "aten::gather", "aten::take"};
    return kGathers.contains(name_);
  }

  [[nodiscard]] bool named(std::string_view part) const {
    return name_.starts_with("aten::") && name_.find(part) != std::string::npos;
  }

  [[nodiscard]] double elements(std::size_t input) const {
    return input < inputs_.size() ? inputs_[input].elements() : 0;
  }

  /// At least 1, since it may divide. A negative axis counts from the end.
  [[nodiscard]] double size(std::size_t input, std::int64_t axis) const {
    if (input >= inputs_.size()) {
      return 1;
    }
    const auto& sizes = inputs_[input].sizes;
    axis += axis < 0 ? std::ssize(sizes) : 0;
    return axis < 0 || axis >= std::ssize(sizes) ? 1
                                                 : std::max(1.0, static_cast<double>(sizes[axis]));
  }

  /// Zero for an operator that is not built on matrix products.
  [[nodiscard]] double multiply_adds() const {
    static const std::map<std::string, std::size_t> kLeftOperand{
        {"aten::mm", 0},       {"aten::bmm", 0},    {"aten::mv", 0},      {"aten::dot", 0},
        {"aten::addmm", 1},    {"aten::addmm_", 1}, {"aten::baddbmm", 1}, {"aten::addmv", 1},
        {"aten::baddbmm_", 1}, {"aten::addbmm", 1}};
    const bool backward = named("backward");
    if (const auto found = kLeftOperand.find(name_); found != kLeftOperand.end()) {
      const std::size_t right = found->second + 1;
      const bool by_vector = right < inputs_.size() && inputs_[right].sizes.size() < 2;
      return elements(found->second) * (by_vector ? 1 : size(right, -1));
    }
    if (name_ == "aten::convolution") {
      return (transposed_ ? elements(0) : largest(outputs_)) * elements(1) / size(1, 0);
    }
    if (name_ == "aten::convolution_backward" && output_defined_.size() >= 2) {
      const auto passes = std::count(output_defined_.begin(), output_defined_.begin() + 2, true);
      return static_cast<double>(passes) * elements(transposed_ ? 1 : 0) * elements(2) / size(2, 0);
    }
    if (named("_scaled_dot_product")) {
      const std::size_t query = backward ? 1 : 0;
      return (backward ? 5 : 2) * elements(query) * size(query + 1, -2);
    }
    if (named("mkldnn_rnn_layer") || named("_cudnn_rnn")) {
      double weights = 0;  // The weight matrices follow the input, among their bias vectors.
      const std::size_t end =
          named("mkldnn") ? std::min<std::size_t>(3, inputs_.size()) : inputs_.size();
      for (std::size_t input = 1; input < end && inputs_[input].sizes.size() <= 2; ++input) {
        weights += inputs_[input].sizes.size() == 2 ? elements(input) : 0;
      }
      return (backward ? 2 : 1) * weights * elements(0) / size(0, -1);
    }
    return 0;
  }

  std::string name_;
  bool allocates_only_;
  std::vector<TensorType> inputs_;
  std::vector<TensorType> outputs_;
  std::vector<bool> output_defined_;
  bool transposed_ = false;  ///< For convolutions, whose only lone bool it is.
};

/// Calls `visit(shape, times)` for each distinct call that is no view.
void for_each_call(const Trace& trace, const auto& visit) {
  std::vector<std::int64_t> times(trace.calls.size());
  for (const Step& step : trace.steps) {
    ++times[step.call];
  }
  for (std::size_t index = 0; index < times.size(); ++index) {
    if (!trace.calls[index].view && times[index] > 0) {
      visit(CallShape(trace, trace.calls[index]), times[index]);
    }
  }
}

}  // namespace

Work count_work(const Trace& trace) {
  std::int64_t operators = 0;
  double flops = 0;
  double bytes = 0;
  for_each_call(trace, [&](const CallShape& shape, std::int64_t times) {
    operators += times;
    flops += shape.flops() * static_cast<double>(times);
    bytes += shape.bytes() * static_cast<double>(times);
  });
  const auto whole = [](double value) { return static_cast<std::int64_t>(std::min(value, 9e18)); };
  return {operators, whole(flops), whole(bytes)};
}

Work count_own_work(const Trace& trace) {
  Trace own = trace;
  std::erase_if(own.steps, [&](const Step& step) { return trace.calls[step.call].helper_thread; });
  return count_work(own);
}

std::map<std::string, Tally> tally_operators(const Trace& trace) {
  std::map<std::string, Tally> tallies;
  for_each_call(trace, [&](const CallShape& shape, std::int64_t times) {
    Tally& tally = tallies[shape.describe()];
    tally.count += times;
    tally.cost_each = shape.flops() + shape.bytes();
  });
  return tallies;
}

}  // namespace perfgate
