#pragma once

// Keeps the batch from leaving a call of the losses in any tensor but the losses themselves. It
// follows which memory holds something that was computed from the batch.

#include <c10/core/Storage.h>

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "map/intercept.h"
#include "privacy/refusal.h"

namespace dpnn::privacy {

/// What becomes of a write that holds nothing of the batch, into a tensor that outlives the call.
/// If every call kept its own, their number would reach the samples that come later.
enum class Writes : std::uint8_t { kKeep, kUndo };

class SideDoors {
 public:
  /// Runs `body`, which must free all tensors of its own. A write of the batch into an older tensor
  /// is then undone and refused. A new tensor that holds any of it and was kept is erased, and a
  /// later call that reads it is refused.
  void guard(Writes writes, c10::function_ref<void()> body);

  // For the body.

  /// Copies of some samples, which the losses are free to change.
  std::vector<at::Tensor> admit(const std::vector<at::Tensor>& batch, std::int64_t first,
                                std::int64_t count);
  /// `run` runs the operator.
  void pass(const map::Call& call, c10::function_ref<void()> run);
  /// For a call that can read its samples' values, and may choose by them what to write.
  void refuse_all_writes() { refuses_all_writes_ = true; }
  /// Whether this call made it.
  [[nodiscard]] bool is_new(const at::Tensor& tensor) const;
  /// guard() throws this too, whatever the losses or TorchScript make of the exception.
  [[noreturn]] void refuse(const Refusal& refusal);

  [[nodiscard]] bool has_kept_writes() const { return has_kept_writes_; }
  /// Whether a call that returned has had a tensor erased.
  [[nodiscard]] bool has_erased() const { return has_erased_; }

 private:
  /// It keeps the address from being used again, but not the memory from being freed.
  using WeakStorage = c10::weak_intrusive_ptr<c10::StorageImpl>;

  struct Memory {
    WeakStorage storage;
    std::size_t order = 0;  ///< In which the call first met it.
    bool has_data = false;
    /// Of memory that is older than the call: its bytes before the first write.
    at::Tensor before{};
    std::string writer{};
    std::vector<std::int64_t> written_sizes{};
  };

  /// Refuses a tensor that was erased.
  bool reads_data(const map::Call& call, const at::Tensor& tensor);
  void note_new(const c10::Storage& storage, bool has_data);
  void note_write(const map::Call& call, const at::Tensor& tensor, bool has_data);
  void close(Writes writes, bool returned);

  std::unordered_map<const c10::StorageImpl*, Memory> memory_;
  std::unordered_map<const c10::StorageImpl*, WeakStorage> erased_;
  std::optional<Refusal> refusal_;
  bool refuses_all_writes_ = false;
  bool has_kept_writes_ = false;
  bool has_erased_ = false;
};

}  // namespace dpnn::privacy
