#include "sources/traces/storages.h"

#include <algorithm>
#include <cmath>

#include "libtorch/contents.h"

namespace perfgate::replay {
namespace {

double reach_bytes(const TracedTensor& tensor) {
  const double extent = tensor.type.extent();
  return extent == 0 ? 0
                     : (extent + static_cast<double>(tensor.offset)) *
                           static_cast<double>(tensor.type.item_bytes);
}

}  // namespace

Place Storages::read(const TracedTensor& tensor, std::int64_t type, std::int64_t step) {
  if (reach_bytes(tensor) == 0) {  // All empty storages have the same address.
    return use(add(tensor, type), tensor, step);
  }
  if (const auto known = by_name_.find(tensor.storage); known != by_name_.end()) {
    const Storage& storage = storages_[known->second];
    if (storage.dtypes.contains(tensor.type.dtype) &&
        (!storage.maker || reach_bytes(tensor) <= storage.bytes)) {
      return use(known->second, tensor, step);
    }
  }
  return use(by_name_[tensor.storage] = add(tensor, type), tensor, step);
}

Place Storages::write(const TracedTensor& tensor, std::int64_t type, std::int64_t step) {
  const auto known = by_name_.find(tensor.storage);
  // Only what this step has read, or has just returned, is sure to be alive.
  const bool alias = known != by_name_.end() && storages_[known->second].last_use == step;
  const std::int64_t index = alias ? known->second : add(tensor, type);
  if (!alias) {
    storages_[index].maker = step;
  }
  if (!alias && reach_bytes(tensor) > 0) {
    by_name_[tensor.storage] = index;
  }
  if (tensor.type.sizes.empty()) {
    storages_[index].scalars.insert(tensor.id);
  }
  return use(index, tensor, step);
}

Place Storages::number(const TracedTensor& tensor, std::int64_t type, double value) {
  const auto [entry, added] = numbers_.try_emplace({type, value});
  if (added) {
    entry->second = add(tensor, type);
    Storage& storage = storages_.back();
    storage.bytes = static_cast<double>(storage.item_bytes);
    storage.contents.values = {value};
  }
  return {entry->second, 0};
}

bool Storages::returned(const TracedTensor& tensor) const {
  const auto known = by_name_.find(tensor.storage);
  return known != by_name_.end() && storages_[known->second].scalars.contains(tensor.id) &&
         storages_[known->second].dtypes.contains(tensor.type.dtype);
}

void Storages::require(std::int64_t storage, const Input& contents) {
  for (const std::int64_t index : {storage, storages_[storage].origin}) {
    Input& target = storages_[index].contents;
    if (std::exchange(storages_[index].constrained, true)) {
      target.high = std::min(target.high, contents.high);
      target.low = std::min(std::max(target.low, contents.low), target.high);
    } else {
      target.low = contents.low;
      target.high = contents.high;
    }
    if (target.values.empty()) {
      target.values = contents.values;
    }
  }
}

void Storages::note_copy(std::int64_t from, std::int64_t to) {
  storages_[to].origin = storages_[from].origin;
}

std::vector<Input> Storages::finish(Trace& trace) const {
  trace.storages = std::ssize(storages_);
  std::vector<Input> all;
  all.reserve(storages_.size());
  for (const Storage& storage : storages_) {
    Input& contents = all.emplace_back(storage.contents);
    contents.elements = static_cast<std::int64_t>(
        std::min(std::ceil(storage.bytes / static_cast<double>(storage.item_bytes)), 0x1p62));
    if (std::ssize(contents.values) != contents.elements) {
      contents.values.clear();
    }
    if (storage.maker) {
      trace.steps[storage.last_use].freed.push_back(contents.storage);
    } else {
      trace.inputs.push_back(contents);
    }
  }
  return all;
}

double Storages::peak_bytes(const Trace& trace) const {
  std::vector<double> changes(trace.steps.size() + 1);
  for (const Storage& storage : storages_) {
    changes[storage.maker.value_or(0)] += storage.bytes;
    changes[storage.maker ? storage.last_use + 1 : std::ssize(trace.steps)] -= storage.bytes;
  }
  double peak = 0;
  double live = 0;
  for (const double change : changes) {
    live += change;
    peak = std::max(peak, live);
  }
  for (const TensorType& type : trace.tensors) {
    peak = std::max(peak, type.elements() * static_cast<double>(type.item_bytes));
  }
  return peak;
}

std::int64_t Storages::add(const TracedTensor& tensor, std::int64_t type) {
  const std::int64_t index = std::ssize(storages_);
  Input contents = plain_contents(tensor.type);
  contents.storage = index;
  contents.tensor = type;
  storages_.push_back(
      {.contents = std::move(contents), .item_bytes = tensor.type.item_bytes, .origin = index});
  return index;
}

Place Storages::use(std::int64_t index, const TracedTensor& tensor, std::int64_t step) {
  Storage& storage = storages_[index];
  const double reach = reach_bytes(tensor);
  storage.bytes = std::max(storage.bytes, reach);
  storage.last_use = step;
  storage.dtypes.insert(tensor.type.dtype);
  return {index, reach == 0 ? 0 : tensor.offset};
}

}  // namespace perfgate::replay
