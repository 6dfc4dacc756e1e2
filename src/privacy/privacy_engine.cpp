#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/util/ScopeExit.h>
#include <dpnn/grad_sample.h>
#include <dpnn/privacy_engine.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>

#include "privacy/check.h"
#include "privacy/clipping.h"
#include "privacy/ledger.h"
#include "privacy/randomness.h"
#include "privacy/runner.h"

namespace dpnn {
namespace {

using privacy::kEngine;
using privacy::Tensors;
using NamedTensors = torch::OrderedDict<std::string, at::Tensor>;

/// The samples on which the losses are tried for mixing.
constexpr std::int64_t kTrialSamples = 8;

void check_options(const PrivacyEngineOptions& options) {
  const auto require_positive = [](const char* name, double value) {
    TORCH_CHECK(std::isnormal(value) && value > 0, kEngine, name, " is ", value,
                "; expected a finite number above 0");
  };
  require_positive("max_norm", options.max_norm());
  require_positive("expected_batch_size", options.expected_batch_size());
  if (options.noise_multiplier() != 0) {
    require_positive("noise_multiplier", options.noise_multiplier());
    const double deviation = options.noise_multiplier() * options.max_norm();
    TORCH_CHECK(deviation > 1e-30 && deviation < 1e30, kEngine, "noise_multiplier * max_norm is ",
                deviation, "; expected a number from 1e-30 to 1e30");
  }
  require_positive("max_physical_batch",
                   static_cast<double>(options.max_physical_batch().value_or(1)));
  if (const auto size = options.dataset_size()) {
    TORCH_CHECK(static_cast<double>(*size) >= options.expected_batch_size(), kEngine,
                "dataset_size is ", *size, ", which is under the expected_batch_size of ",
                options.expected_batch_size());
  }
}

/// The tensors without their gradients' switch.
Tensors checked_batch(const Tensors& batch) {
  TORCH_CHECK(!batch.empty(), kEngine, "backward needs the batch's tensors");
  Tensors detached;
  for (const at::Tensor& tensor : batch) {
    TORCH_CHECK(
        tensor.defined() && tensor.dim() > 0, kEngine, "tensor ", detached.size(),
        " of the batch has no axis of samples. Let the losses capture what all samples share");
    TORCH_CHECK(tensor.size(0) == batch.front().size(0), kEngine, "tensor ", detached.size(),
                " of the batch has sizes ", tensor.sizes(), ", but the first has ",
                batch.front().size(0), " samples. Each must have its samples on axis 0");
    TORCH_CHECK(!tensor.grad_fn(), kEngine, "tensor ", detached.size(),
                " of the batch was computed from trainable tensors. Compute it inside the losses, "
                "or detach it");
    detached.push_back(tensor.requires_grad() ? tensor.detach() : tensor);
  }
  return detached;
}

NamedTensors numbered(const Tensors& parameters) {
  NamedTensors named;
  for (const at::Tensor& parameter : parameters) {
    named.insert(std::to_string(named.size()), parameter);
  }
  return named;
}

/// An optimizer's state follows the layout of the parameter.
at::Tensor as_grad_of(const at::Tensor& parameter, const at::Tensor& total) {
  return parameter.is_contiguous() ? total.to(parameter.scalar_type())
                                   : at::empty_like(parameter).copy_(total);
}

}  // namespace

struct PrivacyEngine::State {
  PrivacyEngineOptions options;
  NamedTensors parameters{};
  privacy::Ledger ledger{};
  privacy::Runner runner{};
  /// The steps that had enough samples for a trial, and the operators known at the latest trial.
  std::uint64_t triable_steps = 0;
  std::size_t tried_operators = 0;
  /// What sample_and_backward() drew from how many, until a step on it succeeds. Drawing again
  /// after an error would leave out the batches that cause one.
  at::Tensor own_draw{};
  std::int64_t own_draw_from = 0;

  [[nodiscard]] double sample_rate(std::int64_t dataset_size) const {
    return options.expected_batch_size() / static_cast<double>(dataset_size);
  }

  /// An optimizer would apply that of a frozen parameter too.
  void drop_grads() const {
    for (const auto& parameter : parameters) {
      parameter->mutable_grad().reset();
      detail::release_grad_sample(*parameter);
    }
  }

  [[nodiscard]] privacy::Trainable start_step() const {
    drop_grads();
    privacy::Trainable trainable;
    for (const auto& parameter : parameters) {
      if (parameter->requires_grad()) {
        trainable.tensors.push_back(*parameter);
        trainable.names.push_back(parameter.key());
      }
    }
    TORCH_CHECK(!trainable.tensors.empty(), kEngine, "no parameter is trainable");
    for (std::size_t index = 0; index < trainable.tensors.size(); ++index) {
      const at::Tensor& parameter = trainable.tensors[index];
      TORCH_CHECK(parameter.is_floating_point() && parameter.is_leaf(), kEngine,
                  trainable.describe(index), " must be real, and not computed from another tensor");
    }
    return trainable;
  }

  /// Weights that start at zero hide mixing at first, so steps 1, 2, 4, 8 and so on have a trial,
  /// as has any that calls a new operator.
  void try_for_mixing(const privacy::Job& trial, std::int64_t samples) {
    if (samples < 2) {
      return;
    }
    if (std::has_single_bit(triable_steps + 1) || runner.operators() != tried_operators) {
      privacy::require_no_mixing(runner, trial, samples);
      tried_operators = runner.operators();
    }
    ++triable_steps;
  }

  /// A counter in the model, say, must not tell which batches were empty.
  void write_as_for_a_sample(privacy::Job job) {
    Tensors made_up;
    for (const at::Tensor& tensor : *job.batch) {
      at::DimVector sizes(tensor.sizes());
      sizes.front() = 1;
      made_up.push_back(tensor.new_ones(sizes));
    }
    job.batch = &made_up;
    job.writes = privacy::Writes::kKeep;
    runner.apart(job, 0, 1);
  }

  /// Adds the batch to `sum`, a part at a time, and gives the losses of each part.
  Tensors add_parts(privacy::Job job, std::int64_t most, privacy::ClippedSum& sum) {
    const std::int64_t samples = job.batch->front().size(0);
    job.sum = &sum;
    Tensors values;
    for (std::int64_t first = 0; first < samples; first += most) {
      job.writes = first + most < samples ? privacy::Writes::kUndo : privacy::Writes::kKeep;
      values.push_back(runner.apart(job, first, std::min(most, samples - first)));
    }
    TORCH_CHECK(samples == 0 || runner.has_trained(), kEngine,
                "the losses depend on no trainable parameter. Do not detach them, or compute them "
                "under NoGradGuard");
    return values;
  }

  /// Gives the losses.
  at::Tensor step(const privacy::Trainable& trainable, const Losses& losses, const Tensors& batch,
                  double rate) {
    auto on_error = c10::make_scope_exit([&] { drop_grads(); });  // The losses may have made some.
    const std::int64_t samples = batch.front().size(0);
    const std::int64_t most = options.max_physical_batch().value_or(samples);
    const privacy::Job trial{&trainable, &losses, &batch};
    privacy::ClippedSum sum(trainable.tensors, options.max_norm());
    Tensors values = add_parts(trial, most, sum);
    if (samples == 0 && runner.has_kept_writes()) {
      write_as_for_a_sample(trial);
    }
    const bool had_hooks = runner.has_hooks();
    try_for_mixing(trial, std::min(samples, std::clamp<std::int64_t>(most, 2, kTrialSamples)));
    if (runner.has_hooks() != had_hooks) {
      sum = privacy::ClippedSum(trainable.tensors, options.max_norm());
      values = add_parts(trial, most, sum);
    }

    const privacy::ExactMode exact;
    Tensors grads;
    for (std::size_t index = 0; index < trainable.tensors.size(); ++index) {
      privacy::add_noise(sum.total(index), options.noise_multiplier() * options.max_norm(),
                         options.expected_batch_size());
      grads.push_back(as_grad_of(trainable.tensors[index], sum.total(index)));
    }
    at::Tensor result = values.empty() ? at::empty({0}, grads.front().options()) : at::cat(values);
    ledger.note_step(rate, options.noise_multiplier());
    for (std::size_t index = 0; index < grads.size(); ++index) {
      trainable.tensors[index].mutable_grad() = grads[index];
    }
    on_error.release();
    return result;
  }
};

PrivacyEngine::PrivacyEngine(const Tensors& parameters, const PrivacyEngineOptions& options)
    : PrivacyEngine(numbered(parameters), options) {}

PrivacyEngine::PrivacyEngine(const NamedTensors& parameters, const PrivacyEngineOptions& options)
    : state_(std::make_unique<State>(State{options})) {
  check_options(options);
  std::unordered_set<const void*> seen;  // A tied parameter is listed for each of its layers.
  for (const auto& parameter : parameters) {
    if (parameter->defined() && seen.insert(parameter->unsafeGetTensorImpl()).second) {
      state_->parameters.insert(parameter.key(), *parameter);
    }
  }
  TORCH_CHECK(!seen.empty(), kEngine, "it was given no parameter");
}

PrivacyEngine::PrivacyEngine(PrivacyEngine&&) noexcept = default;
PrivacyEngine& PrivacyEngine::operator=(PrivacyEngine&&) noexcept = default;
PrivacyEngine::~PrivacyEngine() = default;

at::Tensor PrivacyEngine::sample() {
  const auto size = state_->options.dataset_size();
  TORCH_CHECK(size, kEngine, "sample() needs the option dataset_size");
  at::Tensor rows =
      privacy::poisson_sample(size.value_or(0), state_->sample_rate(size.value_or(1)));
  state_->ledger.note_draw(rows.size(0));
  return rows;
}

at::Tensor PrivacyEngine::backward(const Losses& losses, const Tensors& batch) {
  const privacy::Trainable trainable = state_->start_step();
  const auto size = state_->options.dataset_size();
  const Tensors tensors = checked_batch(batch);
  state_->ledger.note_attempt(tensors.front().size(0));
  at::Tensor values =
      state_->step(trainable, losses, tensors, size ? state_->sample_rate(*size) : 0);
  state_->ledger.note_use(values.size(0));
  return values;
}

at::Tensor PrivacyEngine::sample_and_backward(const Losses& losses, const Tensors& dataset) {
  const privacy::Trainable trainable = state_->start_step();
  Tensors batch = checked_batch(dataset);
  const std::int64_t size = batch.front().size(0);
  const PrivacyEngineOptions& options = state_->options;
  TORCH_CHECK(size == options.dataset_size().value_or(size), kEngine, "the data set has ", size,
              " samples, but dataset_size is ", options.dataset_size().value_or(size));
  TORCH_CHECK(static_cast<double>(size) >= options.expected_batch_size(), kEngine,
              "the data set has ", size, " samples, which is under the expected_batch_size of ",
              options.expected_batch_size(), ". Give sample_and_backward() all of it, not a batch");
  if (state_->own_draw_from != size) {
    state_->own_draw = privacy::poisson_sample(size, state_->sample_rate(size));
    state_->own_draw_from = size;
  }
  for (at::Tensor& tensor : batch) {
    tensor = tensor.index_select(0, state_->own_draw.to(tensor.device()));
  }
  at::Tensor values = state_->step(trainable, losses, batch, state_->sample_rate(size));
  state_->own_draw_from = 0;
  return values;
}

std::int64_t PrivacyEngine::steps() const { return state_->ledger.steps(); }

double PrivacyEngine::epsilon(double delta) const { return state_->ledger.epsilon(delta); }

void PrivacyEngine::save(torch::serialize::OutputArchive& archive) const {
  state_->ledger.save(archive);
}

void PrivacyEngine::load(torch::serialize::InputArchive& archive) { state_->ledger.load(archive); }

}  // namespace dpnn
