#include "libtorch/valid_operands.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "libtorch/contents.h"
#include "libtorch/values.h"

namespace perfgate {
namespace {

/// A few bytes of a trace can call for long lists. Past this many values, operands stay as they
/// are.
constexpr double kMaxListedInAll = 64e6;

/// Moves values in row-major order to where the strides put them.
std::vector<double> lay_out(const std::vector<double>& values, const TensorType& type) {
  std::vector<double> stored(static_cast<std::size_t>(type.extent()));
  for (std::int64_t index = 0; index < std::ssize(values); ++index) {
    std::int64_t rest = index;
    std::int64_t offset = 0;
    for (std::size_t axis = type.sizes.size(); axis-- > 0; rest /= type.sizes[axis]) {
      offset += rest % type.sizes[axis] * type.strides[axis];
    }
    stored[offset] = values[index];
  }
  return stored;
}

/// If the call's last output is of positions, how many there are to choose from.
std::optional<double> positions_made(const TypedCall& call) {
  const std::string_view family = call.family();
  if (family == "arange" || family == "randperm") {
    return size_of(call.output(0), 0);
  }
  if (family == "sort" || family == "topk") {
    return size_of(call.tensor("self"), call.integer("dim").value_or(-1));
  }
  return std::nullopt;
}

class OperandMender {
 public:
  explicit OperandMender(Trace& trace) : trace_(&trace) {
    for (const Input& input : trace.inputs) {
      described_[input.storage] = input;
    }
  }

  void mend(Step& step) {
    const Call& call = trace_->calls[step.call];
    const TypedCall typed = look_up(*trace_, call);
    const std::vector<bool> writes = find_operator(call.op).writes;
    auto place = step.inputs.begin();
    for (std::size_t argument = 0; argument < typed.operands.size(); ++argument) {
      const auto& tensors = typed.operands[argument].tensors;
      for (std::size_t item = 0; item < tensors.size(); ++item) {
        if (tensors[item] == nullptr) {
          continue;
        }
        const double room = tensors[item]->extent() < room_ ? room_ : 0;
        if (writes[argument]) {
          positions_.erase(place->storage);
        } else if (auto contents = required_contents(typed, argument, item, room)) {
          replace(*place, *tensors[item], std::move(*contents));
        }
        ++place;
      }
    }
    const auto positions = positions_made(typed);
    if (positions && !step.outputs.empty() && std::ranges::count(writes, true) == 0) {
      positions_[step.outputs.back().storage] = *positions;
    }
  }

 private:
  void replace(Place& place, const TensorType& type, Input contents) {
    if (!contents.values.empty()) {
      room_ -= std::max(type.extent(), type.elements());
      contents.values = lay_out(contents.values, type);
    } else if (contents.low == 0) {  // They are indices.
      const auto made = positions_.find(place.storage);
      if (made != positions_.end() && made->second <= contents.high + 1) {
        return;  // These are valid, and visit memory in the case's order.
      }
      // A few rows, read again and again, stay in the cache.
      const Input& real = described_[place.storage];
      const auto distinct = static_cast<double>(real.distinct);
      const double spread = std::min({type.elements(), contents.high, double{kSampledElements}});
      contents.high = distinct > 0 && 32 * distinct < spread ? 3 * distinct : contents.high;
      contents.sorted = real.sorted;
    }
    contents.tensor = &type - trace_->tensors.data();
    contents.elements = static_cast<std::int64_t>(std::min(type.extent(), 0x1p62));
    const auto [entry, added] = replacements_.try_emplace(
        {place.storage, place.offset, contents.tensor, contents.high, contents.values},
        trace_->storages);
    if (added) {
      contents.storage = trace_->storages++;
      trace_->inputs.push_back(std::move(contents));
    }
    place = {.storage = entry->second};
  }

  Trace* trace_;
  double room_ = kMaxListedInAll;
  std::map<std::int64_t, Input> described_;   ///< By storage.
  std::map<std::int64_t, double> positions_;  ///< By storage: a bound on the positions in it.
  /// Uses of one tensor with the same needs share a storage, as a forward and a backward pass do.
  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t, double, std::vector<double>>,
           std::int64_t>
      replacements_;
};

}  // namespace

Trace with_valid_operands(Trace trace) {
  OperandMender mender(trace);
  for (Step& step : trace.steps) {
    if (const Call& call = trace.calls[step.call]; !call.opaque && !call.view) {
      mender.mend(step);
    }
  }
  return trace;
}

}  // namespace perfgate
