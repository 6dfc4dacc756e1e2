#pragma once

// LibTorch's vmap, which is internal API and is used nowhere else in dpnn.
//
// A mapped tensor has the sizes of one sample's value, and hides an axis that holds that value for
// every sample. No operator can name the hidden axis. A shared tensor is an ordinary one, which is
// the same for all samples. Autograd records the operators on the hidden tensors.

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace dpnn::map {

using at::Tensor;

bool is_mapped(const Tensor& tensor);
/// The tensor that holds the memory: the hidden one, or a shared one itself.
Tensor storing(const Tensor& tensor);
/// Whether it is a shared leaf whose use would now be recorded, and so must get per-sample
/// gradients.
bool is_trainable(const Tensor& tensor);

/// Operators are mapped on this thread while it lives. Each sample draws its own random numbers.
class SampleAxis {
 public:
  explicit SampleAxis(std::int64_t samples);
  SampleAxis(const SampleAxis&) = delete;
  SampleAxis& operator=(const SampleAxis&) = delete;
  ~SampleAxis();

  [[nodiscard]] std::int64_t samples() const { return samples_; }

  [[nodiscard]] Tensor hide(const Tensor& all, std::int64_t axis = 0) const;
  /// Every sample's value, along a new axis. A trainable tensor gets dense per-sample gradients.
  [[nodiscard]] Tensor reveal(const Tensor& one, std::int64_t axis = 0) const;
  /// The samples' values joined along an axis that they have, one sample after another.
  [[nodiscard]] Tensor join(const Tensor& one, std::int64_t axis = 0) const;
  /// The reverse of join().
  [[nodiscard]] Tensor split(const Tensor& joined, std::int64_t axis = 0) const;

  /// Runs `work` with nothing mapped, as autograd functions require. It can still call the above.
  static bool outside(c10::function_ref<bool()> work);

 private:
  std::int64_t samples_;
  std::int64_t level_;
};

}  // namespace dpnn::map
