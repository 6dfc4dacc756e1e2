#include "privacy/side_doors.h"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <utility>

#include "map/sample_axis.h"

namespace dpnn::privacy {
namespace {

/// Bytes of this value are NaN in every floating-point type.
constexpr int kErased = 0xFF;

using Storages = c10::SmallVector<c10::Storage, 4>;

/// None for a layout that hides its memory, such as oneDNN's.
Storages storages_of(const at::Tensor& tensor) {
  const at::Tensor stored = map::storing(tensor);
  if (const auto* list = dynamic_cast<const at::SparseTensorImpl*>(stored.unsafeGetTensorImpl())) {
    return {list->values().storage(), list->indices().storage()};
  }
  if (const auto* rows =
          dynamic_cast<const at::SparseCsrTensorImpl*>(stored.unsafeGetTensorImpl())) {
    return {rows->values().storage(), rows->compressed_indices().storage(),
            rows->plain_indices().storage()};
  }
  return stored.has_storage() ? Storages{stored.storage()} : Storages();
}

at::Tensor bytes_of(const c10::Storage& storage) {
  return at::empty({0}, at::TensorOptions(at::kByte).device(storage.device())).set_(storage);
}

Refusal write_of_data(const std::string& writer, at::IntArrayRef sizes) {
  return Refusal(
      "", writer, " writes what it sees of the batch into a tensor of sizes ", sizes,
      ", which outlives the losses, without clipping or noise. Use GroupNorm in place of "
      "a BatchNorm, or call eval() on it; use dpnn::Embedding for max_norm; and take "
      "statistics and initial values from public data");
}

}  // namespace

void SideDoors::guard(Writes writes, c10::function_ref<void()> body) {
  try {
    body();
  } catch (...) {
    close(Writes::kUndo, /*returned=*/false);
    throw;
  }
  close(writes, /*returned=*/true);
}

std::vector<at::Tensor> SideDoors::admit(const std::vector<at::Tensor>& batch, std::int64_t first,
                                         std::int64_t count) {
  std::vector<at::Tensor> copies;
  for (const at::Tensor& tensor : batch) {
    copies.push_back(tensor.is_sparse() ? tensor.narrow_copy(0, first, count)
                                        : tensor.narrow(0, first, count).clone());
    for (const c10::Storage& storage : storages_of(copies.back())) {
      note_new(storage, /*has_data=*/true);
    }
  }
  return copies;
}

bool SideDoors::reads_data(const map::Call& call, const at::Tensor& tensor) {
  const Storages storages = storages_of(tensor);
  bool has_data = storages.empty();
  for (const c10::Storage& storage : storages) {
    if (erased_.contains(storage.unsafeGetStorageImpl())) {
      refuse(Refusal("", call.name(), " reads a tensor of sizes ", tensor.sizes(),
                     " that an earlier call of the losses computed from its samples and kept, so "
                     "they would reach the model without clipping or noise. Keep no running "
                     "statistic or queue, and make a cached constant before the first step"));
    }
    const auto known = memory_.find(storage.unsafeGetStorageImpl());
    has_data = has_data || (known != memory_.end() && known->second.has_data);
  }
  return has_data;
}

void SideDoors::pass(const map::Call& call, c10::function_ref<void()> run) {
  bool has_data = false;
  Storages operands;
  for (std::size_t index = 0; index < call.values().size(); ++index) {
    map::for_tensors(call.values().subspan(index, 1), [&](const at::Tensor& tensor) {
      operands.append(storages_of(tensor));
      has_data = (!call.only_imitates(index) && reads_data(call, tensor)) || has_data;
    });
  }
  // These give a tensor other memory, which could not be undone. Tensor::set_data asks the second.
  if ((has_data || refuses_all_writes_) &&
      (call.name() == "aten::set_" || call.name() == "aten::_has_compatible_shallow_copy_type") &&
      !is_new(call.tensor(0))) {
    refuse(write_of_data("set_ or set_data", call.tensor(0).sizes()));
  }
  for (std::size_t index = 0; index < call.values().size(); ++index) {
    if (call.writes(index)) {
      map::for_tensors(call.values().subspan(index, 1),
                       [&](const at::Tensor& tensor) { note_write(call, tensor, has_data); });
    }
  }
  run();
  map::for_tensors(call.values(), [&](const at::Tensor& result) {
    for (const c10::Storage& storage : storages_of(result)) {
      // A view of an operand holds nothing new.
      if (std::ranges::count(operands, storage.unsafeGetStorageImpl(),
                             &c10::Storage::unsafeGetStorageImpl) == 0) {
        note_new(storage, has_data);
      }
    }
  });
}

bool SideDoors::is_new(const at::Tensor& tensor) const {
  return std::ranges::all_of(storages_of(tensor), [&](const c10::Storage& storage) {
    const auto known = memory_.find(storage.unsafeGetStorageImpl());
    return known != memory_.end() && !known->second.before.defined();
  });
}

void SideDoors::refuse(const Refusal& refusal) {
  refusal_ = refusal;
  throw Refusal(refusal);
}

void SideDoors::note_new(const c10::Storage& storage, bool has_data) {
  memory_.try_emplace(storage.unsafeGetStorageImpl(),
                      Memory{storage.getWeakStorageImpl(), memory_.size(), has_data});
}

// Whether the tensor outlives the call is known only at its end: LibTorch makes some temporaries
// without an operator.
void SideDoors::note_write(const map::Call& call, const at::Tensor& tensor, bool has_data) {
  for (const c10::Storage& storage : storages_of(tensor)) {
    const auto [entry, is_older] = memory_.try_emplace(
        storage.unsafeGetStorageImpl(), Memory{storage.getWeakStorageImpl(), memory_.size()});
    Memory& memory = entry->second;
    if (is_older) {
      memory.before = bytes_of(storage).clone();
    }
    if (memory.before.defined() && !memory.has_data) {
      memory.writer = call.name();
      memory.written_sizes = tensor.sizes().vec();
    }
    memory.has_data = memory.has_data || has_data;
  }
}

void SideDoors::close(Writes writes, bool returned) {
  std::optional<Refusal> refusal = std::exchange(refusal_, std::nullopt);
  const bool refuses_all = std::exchange(refuses_all_writes_, false) && returned;
  std::vector<Memory> outliving;
  std::ranges::for_each(memory_, [&](auto& entry) {
    if (!entry.second.storage.expired()) {
      outliving.push_back(std::move(entry.second));
    }
  });
  memory_.clear();
  std::ranges::sort(outliving, {}, &Memory::order);
  std::erase_if(erased_, [](const auto& entry) { return entry.second.expired(); });
  for (const Memory& memory : outliving) {
    if (memory.before.defined() && memory.has_data) {
      refusal = write_of_data(memory.writer, memory.written_sizes);
    } else if (memory.before.defined() && refuses_all && !refusal) {
      refusal =
          Refusal("", memory.writer, " writes into a tensor of sizes ",
                  at::IntArrayRef(memory.written_sizes),
                  ", which outlives the losses. They can read the samples' values, so a sample "
                  "could choose what is written. Write it outside the losses");
    }
  }
  for (const Memory& memory : outliving) {
    const c10::Storage storage(memory.storage.lock());
    if (!storage) {
      continue;
    }
    if (!memory.before.defined() && memory.has_data) {
      bytes_of(storage).fill_(kErased);
      erased_.emplace(storage.unsafeGetStorageImpl(), memory.storage);
      has_erased_ = has_erased_ || returned;
    } else if (memory.before.defined() && (refusal || writes != Writes::kKeep)) {
      bytes_of(storage).zero_().slice(0, 0, memory.before.numel()).copy_(memory.before);
    } else if (memory.before.defined()) {
      has_kept_writes_ = true;
    }
  }
  if (refusal) {
    throw Refusal(*refusal);
  }
}

}  // namespace dpnn::privacy
