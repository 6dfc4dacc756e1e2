#include "libtorch/scrub.h"

#include <ATen/core/function_schema.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "io/text.h"
#include "libtorch/contents.h"
#include "model/intern.h"

namespace perfgate {
namespace {

using Names = std::set<std::string_view>;

/// A number of the same sign and rough size, so that a probability stays one, bounds keep their
/// order, and neither a learning rate nor a decay drives the replay to infinity or denormals.
/// Those that have kernels of their own stay.
double stand_in_for(double number, bool integer, std::string_view name, const ReadValues& read) {
  constexpr double kTiny = 0x1p-10;
  constexpr double kFraction = 0.125;
  constexpr double kLarge = 5;
  constexpr std::array<std::pair<double, double>, 4> kBelow{
      {{1.0 / 64, kTiny}, {0.75, kFraction}, {1, 1 - kTiny}, {1.5, 1 + kTiny}}};
  const double size = std::abs(number);
  if (size == 0 || size == 1 || std::isinf(size)) {
    return number;
  }
  if (read.numbers.contains(number)) {
    return integer ? kLarge : kFraction;
  }
  if ((name == "exponent" || name == "p" || name == "ord") &&
      (size == 0.5 || size == 2 || size == 3)) {
    return number;
  }
  const auto* const below =
      std::ranges::find_if(kBelow, [&](const auto& entry) { return size < entry.first; });
  return std::copysign(below == kBelow.end() ? kLarge : below->second, number);
}

/// For the integers that are values, and not sizes, axes or modes.
std::int64_t stand_in_for(std::int64_t number, std::string_view name, const ReadValues& read) {
  static const std::map<std::string_view, std::int64_t> kAfterReading{
      {"shifts", 1}, {"diagonal", 0}, {"low", 0}, {"from", 0}, {"high", 100}, {"to", 100}};
  if (name == "ignore_index" || name == "padding_idx") {
    return number < 0 ? -1 : 0;
  }
  const auto fixed = kAfterReading.find(name);
  return read.any_integer && fixed != kAfterReading.end() ? fixed->second : number;
}

/// Made-up lengths of sequences, where an operator takes a tensor's elements as a list.
std::optional<std::vector<double>> listed_lengths(const TypedCall& call, std::string_view name,
                                                  const std::vector<std::int64_t>& real) {
  if (real.empty() || (name != "batch_sizes" && !name.ends_with("_lengths"))) {
    return std::nullopt;
  }
  const TensorType* const targets = call.tensor("targets");
  const auto longest = static_cast<double>(std::ranges::max(real));  // It is in a shape, too.
  if (name == "input_lengths") {
    return std::vector(real.size(), size_of(call.tensor("log_probs"), 0));
  }
  if (targets != nullptr && targets->sizes.size() > 1) {
    return std::vector(real.size(), longest);
  }
  return descending(static_cast<double>(real.size()), longest,
                    std::accumulate(real.begin(), real.end(), 0.0));
}

std::string scrubbed_value(const TypedCall& call, std::size_t index, const ReadValues& read) {
  // LibTorch has checked these against its own words, or the call would have thrown.
  static const Names kEnumerated{
      "UPLO",     "activation",    "algorithm",    "approximate", "driver", "equation",
      "indexing", "interpolation", "mode",         "norm",        "ord",    "p",
      "padding",  "pad_mode",      "padding_side", "reduce",      "side",   "rounding_mode"};
  const auto& [kind, value] = *call.operands[index].argument;
  const std::string& name = call.parameter_name(index);
  if (kind == "str") {
    return kEnumerated.contains(name) ? value : "";
  }
  const bool integer = kind == "int" || kind == "ints";
  // Resampling's factors follow from its shapes, and its kernels trust them.
  if ((!integer && !kind.starts_with("float")) || name.starts_with("scales") ||
      name == "scale_factors") {
    return value;
  }
  if (call.family() == "arange" || call.family() == "range") {
    const auto count = static_cast<std::int64_t>(size_of(call.output(0), 0));
    if (name == "start" || name == "step" || name == "end") {
      return name == "end" ? fmt::to_string(call.family() == "range" ? count - 1 : count)
                           : fmt::to_string(name == "start" ? 0 : 1);
    }
  }
  std::vector<std::string> numbers;
  if (!integer || call.schema->arguments()[index].type()->str().starts_with("Scalar")) {
    for (const std::string_view piece : split(value, ',')) {
      const double number = parse_number<double>(piece).value_or(0);
      numbers.push_back(format_exact(stand_in_for(number, integer, name, read)));
    }
    return join(numbers, ",");
  }
  std::vector<std::int64_t> integers = call.operands[index].argument->integers();
  if (const auto lengths = listed_lengths(call, name, integers)) {
    std::ranges::transform(*lengths, integers.begin(),
                           [](double length) { return static_cast<std::int64_t>(length); });
  }
  for (std::int64_t& number : integers) {
    number = stand_in_for(number, name, read);
  }
  return join(integers, ",");
}

/// In `table[id]` the id is both an argument and an offset. So the rows of each storage are put
/// side by side, in the order in which the step first takes them.
class Renumbering {
 public:
  /// Longer slices may overlap, so moving them changes what they share.
  explicit Renumbering(bool slices_too) : slices_too_(slices_too) {}

  /// `call` is the step's own copy.
  void apply(const Trace& trace, Call& call, Step& step) {
    const TypedCall typed = look_up(trace, call);
    const std::vector<std::int64_t> inputs = call.inputs();
    const std::vector<Place> before = step.inputs;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const auto moved =
          offsets_.find({before[index].storage, before[index].offset, inputs[index]});
      step.inputs[index].offset = moved == offsets_.end() ? before[index].offset : moved->second;
    }
    const auto view_offset = inputs.empty() ? std::nullopt : move_part(typed, call, step.inputs[0]);
    auto place = step.outputs.begin();
    for (const std::int64_t tensor : call.outputs) {
      if (tensor == kNoTensor) {
        continue;
      }
      const auto source = std::ranges::find(before, place->storage, &Place::storage);
      if (source != before.end()) {
        const std::int64_t shift = step.inputs[source - before.begin()].offset - source->offset;
        std::int64_t& offset = offsets_[{place->storage, place->offset, tensor}];
        offset = call.view && view_offset ? *view_offset : place->offset + shift;
        place->offset = offset;
      }
      ++place;
    }
  }

 private:
  /// Rewrites the arguments that say where a part of `whole` is. Gives the part's offset.
  std::optional<std::int64_t> move_part(const TypedCall& typed, Call& call, const Place& whole) {
    const auto set = [&](std::string_view name, std::int64_t value) {
      if (const auto index = typed.schema->argumentIndexWithName(name)) {
        call.args[*index] = {"int", fmt::to_string(value)};
      }
    };
    if (typed.family().starts_with("as_strided") && typed.integer("storage_offset")) {
      set("storage_offset", 0);
      return 0;
    }
    const bool row = typed.integer("index").has_value();
    const auto start = typed.integer(row ? "index" : "start");
    const TensorType* const self = typed.tensor("self");
    const Argument* const listed = typed.argument("input_sizes");  // In a backward pass.
    if (!start || !typed.integer("dim") || (self == nullptr && listed == nullptr)) {
      return std::nullopt;
    }
    const std::vector<std::int64_t> sizes = self != nullptr ? self->sizes : listed->integers();
    const std::int64_t axis = (*typed.integer("dim") + std::ssize(sizes)) % std::ssize(sizes);
    const TensorType* part = typed.tensor(self != nullptr ? "src" : "grad_output");
    part = part != nullptr ? part : typed.output(0);
    const auto length = row ? 1 : static_cast<std::int64_t>(size_of(part, axis));
    const std::int64_t span =
        length == 0 ? 0 : (length - 1) * typed.integer("step").value_or(1) + 1;
    if (span != 1 && !slices_too_) {
      return std::nullopt;
    }
    const std::int64_t size = sizes[axis];
    const auto [entry, added] =
        starts_.try_emplace({whole.storage, axis, size, span, *start < 0 ? *start + size : *start});
    if (added) {
      std::int64_t& next = next_start_[{whole.storage, axis, size, span}];
      entry->second = next + span <= size ? next : 0;
      next = entry->second + span;
    }
    set(row ? "index" : "start", entry->second);
    set("end", entry->second + span);
    return whole.offset + (self != nullptr ? entry->second * self->strides[axis] : 0);
  }

  bool slices_too_;
  std::map<std::array<std::int64_t, 3>, std::int64_t> offsets_;  ///< By old place and tensor.
  std::map<std::array<std::int64_t, 5>, std::int64_t> starts_;
  std::map<std::array<std::int64_t, 4>, std::int64_t> next_start_;
};

}  // namespace

void blank_arguments(Call& call) {
  for (Argument& argument : call.args) {
    if (!argument.holds_tensors() && argument.kind != "bool" && argument.kind != "device") {
      argument.value.clear();
    }
  }
}

void scrub(Trace& trace, const ReadValues& read) {
  for (Input& input : trace.inputs) {
    if (const TensorType& type = trace.tensors[input.tensor]; type.number) {
      input.low = input.high = stand_in_for(input.low, is_integer(type), "", read);
    }
  }
  for (Call& call : trace.calls) {
    if (!call.opaque) {
      const Call real = call;
      const TypedCall typed = look_up(trace, real);
      for (std::size_t index = 0; index < call.args.size(); ++index) {
        call.args[index].value = scrubbed_value(typed, index, read);
      }
    }
  }
  std::vector<Call> calls;  // Some that differed are now alike.
  std::map<Call, std::int64_t> indices;
  Renumbering renumbering(read.any_integer);
  for (Step& step : trace.steps) {
    Call call = trace.calls[step.call];
    if (!call.opaque) {
      renumbering.apply(trace, call, step);
    }
    step.call = intern(call, calls, indices);
  }
  trace.calls = std::move(calls);
  trace.scrubbed = true;
}

}  // namespace perfgate
