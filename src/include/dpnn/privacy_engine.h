#pragma once

#include <ATen/core/Tensor.h>
#include <dpnn/accounting.h>
#include <torch/arg.h>
#include <torch/ordered_dict.h>
#include <torch/serialize/archive.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace dpnn {

struct PrivacyEngineOptions {
  PrivacyEngineOptions(double max_norm, double noise_multiplier, double expected_batch_size)
      : max_norm_(max_norm),
        noise_multiplier_(noise_multiplier),
        expected_batch_size_(expected_batch_size) {}

  /// The largest L2 norm that one sample's gradient keeps, over all the parameters together.
  TORCH_ARG(double, max_norm);
  /// The noise's standard deviation, in units of max_norm. 0 is for tests, and is not private.
  TORCH_ARG(double, noise_multiplier);
  /// What the noisy sum is divided by. A batch's real size is private.
  TORCH_ARG(double, expected_batch_size);
  /// sample() needs it. sample_and_backward() checks it, if it is set.
  TORCH_ARG(std::optional<std::int64_t>, dataset_size);
  /// The most samples that go through the model at once. It saves memory, and changes no result.
  TORCH_ARG(std::optional<std::int64_t>, max_physical_batch);
};

/// The gradients of DP-SGD, for any model: Poisson sampling, clipping, noise and accounting.
/// Sampling and noise are seeded by the system, whatever torch::manual_seed was given. Errors are
/// c10::Error.
class PrivacyEngine {
 public:
  using Losses = std::function<at::Tensor(const std::vector<at::Tensor>&)>;

  /// Takes all of a model's parameters. Frozen ones are left out for as long as they are frozen.
  PrivacyEngine(const std::vector<at::Tensor>& parameters, const PrivacyEngineOptions& options);
  /// The same from named_parameters(), so that errors give the names.
  PrivacyEngine(const torch::OrderedDict<std::string, at::Tensor>& parameters,
                const PrivacyEngineOptions& options);
  PrivacyEngine(const PrivacyEngine&) = delete;
  PrivacyEngine& operator=(const PrivacyEngine&) = delete;
  PrivacyEngine(PrivacyEngine&&) noexcept;
  PrivacyEngine& operator=(PrivacyEngine&&) noexcept;
  ~PrivacyEngine();

  /// Draws a batch from the whole data set, and replaces each .grad with the sum of the samples'
  /// clipped gradients plus noise, over expected_batch_size. A sample whose gradient is not finite
  /// counts as zero. If it throws, no parameter has a .grad, and the next call takes the same
  /// batch.
  ///
  /// Every tensor has its samples on axis 0, and `losses(tensors...)` gives one loss for each. It
  /// is run on batches of one, and now and then tried on a few samples at once. So it must take any
  /// number of them, get all their data from its arguments, and keep none of it.
  ///
  /// Returns the losses, which are not private.
  template <class Function, std::convertible_to<at::Tensor>... More>
  at::Tensor sample_and_backward(Function&& losses, const at::Tensor& first, const More&... more) {
    return sample_and_backward(
        taking_a_list(losses, std::index_sequence_for<at::Tensor, More...>()),
        std::vector<at::Tensor>{first, more...});
  }
  /// The same for a list of tensors.
  at::Tensor sample_and_backward(const Losses& losses, const std::vector<at::Tensor>& dataset);

  /// For data that is not in memory: the rows of the next batch, in order, as int64 on the CPU.
  /// Batches may be drawn ahead, but each must be given to backward() in its turn, even an empty
  /// one.
  at::Tensor sample();

  /// sample_and_backward() for a batch that you gathered.
  template <class Function, std::convertible_to<at::Tensor>... More>
  at::Tensor backward(Function&& losses, const at::Tensor& first, const More&... more) {
    return backward(taking_a_list(losses, std::index_sequence_for<at::Tensor, More...>()),
                    std::vector<at::Tensor>{first, more...});
  }
  /// The same for a list of tensors.
  at::Tensor backward(const Losses& losses, const std::vector<at::Tensor>& batch);

  [[nodiscard]] std::int64_t steps() const;
  /// What all steps so far have spent. Throws after a backward() on any batch but the next of
  /// sample().
  [[nodiscard]] double epsilon(double delta) const;

  /// The steps, each with its sample rate and noise. They may share an archive with a model.
  void save(torch::serialize::OutputArchive& archive) const;
  /// Adds the saved steps that this engine does not know of, so what is spent never falls. Later
  /// steps use this engine's options.
  void load(torch::serialize::InputArchive& archive);

  // For torch::save(engine, path) and torch::load(engine, path).
  friend torch::serialize::OutputArchive& operator<<(torch::serialize::OutputArchive& archive,
                                                     const PrivacyEngine& engine) {
    engine.save(archive);
    return archive;
  }
  friend torch::serialize::InputArchive& operator>>(torch::serialize::InputArchive& archive,
                                                    PrivacyEngine& engine) {
    engine.load(archive);
    return archive;
  }

 private:
  template <class Function, std::size_t... Index>
  static Losses taking_a_list(Function& losses, std::index_sequence<Index...> /*places*/) {
    return [&losses](const std::vector<at::Tensor>& batch) { return losses(batch[Index]...); };
  }

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dpnn
